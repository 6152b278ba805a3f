-- What each user's runs take, how fast the store grows, and the limits in force. Only the daemon
-- needs any of it, so a database that lacks it can still be read.

-- Estimates of bytes on disk; see holdings.c. Until a run is thinned to its summary, table_bytes has
-- all but its timeline. From then on both are 0, and summary_bytes has the rest.
ALTER TABLE runs ADD COLUMN timeline_bytes INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN table_bytes INTEGER NOT NULL DEFAULT 0;

-- To measure the timelines that are here already would take reading the whole file.
UPDATE runs SET (timeline_bytes, table_bytes) =
    (SELECT iif(thinned, 0, ifnull(sum(collected_bytes), 0) / 2),
        3000 + ifnull(sum(300 + 90 * ranks + (SELECT length(frame) FROM details WHERE part_id = id)), 0)
    FROM parts WHERE run_id = runs.id)
    WHERE thinned < 2;

CREATE INDEX ended_runs_by_uid ON runs (uid, thinned,
    (state = 'lost' OR ranks_seen <> ranks_expected), settled_s) WHERE state <> 'running';
CREATE INDEX running_runs_by_uid ON runs (uid, thinned, started_unix_s) WHERE state = 'running';
CREATE INDEX traces_by_uid ON traces (uid, deleted_s);

CREATE TABLE holdings (
    uid INTEGER PRIMARY KEY,
    detail_bytes INTEGER NOT NULL DEFAULT 0, -- the sum of timeline_bytes and table_bytes
    summary_bytes INTEGER NOT NULL DEFAULT 0,
    trace_bytes INTEGER NOT NULL DEFAULT 0
);
INSERT INTO holdings (uid, detail_bytes, summary_bytes)
    SELECT uid, sum(timeline_bytes + table_bytes), sum(summary_bytes) FROM runs NOT INDEXED GROUP BY uid;
INSERT INTO holdings (uid, trace_bytes) SELECT uid, sum(bytes) FROM traces GROUP BY uid
    ON CONFLICT DO UPDATE SET trace_bytes = excluded.trace_bytes;
CREATE INDEX holdings_by_detail ON holdings (detail_bytes);
CREATE INDEX holdings_by_total ON holdings (detail_bytes + summary_bytes);
CREATE INDEX holdings_by_traces ON holdings (trace_bytes);

CREATE TRIGGER holding_resized AFTER UPDATE OF timeline_bytes, table_bytes, summary_bytes ON runs BEGIN
    INSERT INTO holdings (uid, detail_bytes, summary_bytes) VALUES (new.uid,
        new.timeline_bytes + new.table_bytes - old.timeline_bytes - old.table_bytes,
        new.summary_bytes - old.summary_bytes)
        ON CONFLICT DO UPDATE SET detail_bytes = detail_bytes + excluded.detail_bytes,
            summary_bytes = summary_bytes + excluded.summary_bytes;
END;
CREATE TRIGGER holding_lost_run AFTER DELETE ON runs BEGIN
    UPDATE holdings SET detail_bytes = detail_bytes - old.timeline_bytes - old.table_bytes,
        summary_bytes = summary_bytes - old.summary_bytes WHERE uid = old.uid;
END;
CREATE TRIGGER holding_gained_trace AFTER INSERT ON traces BEGIN
    INSERT INTO holdings (uid, trace_bytes) VALUES (new.uid, new.bytes)
        ON CONFLICT DO UPDATE SET trace_bytes = trace_bytes + excluded.trace_bytes;
END;
CREATE TRIGGER holding_lost_trace AFTER DELETE ON traces BEGIN
    UPDATE holdings SET trace_bytes = trace_bytes - old.bytes WHERE uid = old.uid;
    DELETE FROM holdings WHERE uid = old.uid AND (detail_bytes, summary_bytes, trace_bytes) = (0, 0, 0);
END;

-- What was added on each of the last days, from since_s on the store's clock. Here the three kinds
-- do not overlap.
CREATE TABLE growth (
    since_s REAL PRIMARY KEY,
    timeline_bytes INTEGER NOT NULL DEFAULT 0,
    table_bytes INTEGER NOT NULL DEFAULT 0,
    summary_bytes INTEGER NOT NULL DEFAULT 0
) WITHOUT ROWID;

-- The limits that a daemon last applied, and the highest that the default of --max-size has been.
-- 0 if unknown.
ALTER TABLE store ADD COLUMN max_bytes INTEGER NOT NULL DEFAULT 0;
ALTER TABLE store ADD COLUMN max_age_ns INTEGER NOT NULL DEFAULT 0;
ALTER TABLE store ADD COLUMN default_max_bytes INTEGER NOT NULL DEFAULT 0;
UPDATE store SET default_max_bytes = 10000000000 WHERE EXISTS (SELECT 1 FROM runs); -- as it was until now
