-- What each user's runs take, how fast the store grows, and the limits in force. Only the daemon
-- needs any of it, so a database that lacks it can still be read.

-- Plain names for two private things: the table `traces` becomes deleted_runs, and the view
-- `postings` becomes loss_updates. SQLite cannot rename a view, an index or a trigger, so those are
-- made again. store.deleted_runs is still the count of all runs that were ever deleted.
DROP TRIGGER run_changing;
DROP TRIGGER run_changed;
DROP TRIGGER run_leaving;
DROP VIEW postings;
DROP TRIGGER trace_added;
DROP TRIGGER trace_deleted;
DROP INDEX traces_by_launch;
DROP INDEX traces_by_deletion;
ALTER TABLE traces RENAME TO deleted_runs;
ALTER TABLE store RENAME COLUMN trace_bytes TO deleted_run_bytes;
CREATE INDEX deleted_runs_by_launch ON deleted_runs (job, launch);
CREATE INDEX deleted_runs_by_deletion ON deleted_runs (deleted_s);

-- Estimates of bytes on disk; see user_usage.c. Until a run is thinned to its summary, table_bytes has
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
CREATE INDEX deleted_runs_by_uid ON deleted_runs (uid, deleted_s);
CREATE INDEX runs_by_launch_key ON runs (launch, started_unix_s);

CREATE TABLE user_usage (
    uid INTEGER PRIMARY KEY,
    detail_bytes INTEGER NOT NULL DEFAULT 0, -- the sum of timeline_bytes and table_bytes
    summary_bytes INTEGER NOT NULL DEFAULT 0,
    deleted_run_bytes INTEGER NOT NULL DEFAULT 0
);
INSERT INTO user_usage (uid, detail_bytes, summary_bytes)
    SELECT uid, sum(timeline_bytes + table_bytes), sum(summary_bytes) FROM runs NOT INDEXED GROUP BY uid;
INSERT INTO user_usage (uid, deleted_run_bytes) SELECT uid, sum(bytes) FROM deleted_runs GROUP BY uid
    ON CONFLICT DO UPDATE SET deleted_run_bytes = excluded.deleted_run_bytes;
CREATE INDEX user_usage_by_detail ON user_usage (detail_bytes);
CREATE INDEX user_usage_by_total ON user_usage (detail_bytes + summary_bytes);
CREATE INDEX user_usage_by_deleted_runs ON user_usage (deleted_run_bytes);

CREATE TRIGGER run_resized AFTER UPDATE OF timeline_bytes, table_bytes, summary_bytes ON runs BEGIN
    INSERT INTO user_usage (uid, detail_bytes, summary_bytes) VALUES (new.uid,
        new.timeline_bytes + new.table_bytes - old.timeline_bytes - old.table_bytes,
        new.summary_bytes - old.summary_bytes)
        ON CONFLICT DO UPDATE SET detail_bytes = detail_bytes + excluded.detail_bytes,
            summary_bytes = summary_bytes + excluded.summary_bytes;
END;
CREATE TRIGGER run_released AFTER DELETE ON runs BEGIN
    UPDATE user_usage SET detail_bytes = detail_bytes - old.timeline_bytes - old.table_bytes,
        summary_bytes = summary_bytes - old.summary_bytes WHERE uid = old.uid;
END;
CREATE TRIGGER deleted_run_added AFTER INSERT ON deleted_runs BEGIN
    UPDATE store SET deleted_run_bytes = deleted_run_bytes + new.bytes;
    INSERT INTO user_usage (uid, deleted_run_bytes) VALUES (new.uid, new.bytes)
        ON CONFLICT DO UPDATE SET deleted_run_bytes = deleted_run_bytes + excluded.deleted_run_bytes;
END;
CREATE TRIGGER deleted_run_forgotten AFTER DELETE ON deleted_runs BEGIN
    UPDATE store SET deleted_run_bytes = deleted_run_bytes - old.bytes;
    UPDATE user_usage SET deleted_run_bytes = deleted_run_bytes - old.bytes WHERE uid = old.uid;
    DELETE FROM user_usage WHERE uid = old.uid
        AND (detail_bytes, summary_bytes, deleted_run_bytes) = (0, 0, 0);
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
UPDATE store SET default_max_bytes = 10000000000 WHERE EXISTS (SELECT 1 FROM runs); -- schema 1's default

-- Inserting here adds a run to period_losses and job_losses, or with sign -1 takes it off.
CREATE VIEW loss_updates (run_id, sign) AS SELECT 0, 0 WHERE false;
CREATE TRIGGER losses_updated INSTEAD OF INSERT ON loss_updates BEGIN
    INSERT INTO period_losses
        SELECT days, CAST(max(started_unix_s, 0) / 86400 AS INTEGER) / days * days,
            uid, user, account, partition, ifnull(programs, ''), state, new.sign,
            new.sign * ifnull(core_s, 0), new.sign * ifnull(measured_core_s, 0),
            new.sign * ifnull(mpi_lost_core_s, 0), new.sign * ifnull(imbalance_lost_core_s, 0)
        FROM runs, (SELECT 1 AS days UNION ALL SELECT 32) WHERE id = new.run_id
        ON CONFLICT DO UPDATE SET runs = runs + excluded.runs,
            core_s = max(core_s + excluded.core_s, 0),
            measured_core_s = max(measured_core_s + excluded.measured_core_s, 0),
            mpi_lost_core_s = max(mpi_lost_core_s + excluded.mpi_lost_core_s, 0),
            imbalance_lost_core_s = max(imbalance_lost_core_s + excluded.imbalance_lost_core_s, 0);
    INSERT INTO job_losses
        SELECT job, uid, user, account, partition, state, new.sign,
            new.sign * ifnull(mpi_lost_core_s + imbalance_lost_core_s, 0),
            new.sign * ifnull(mpi_lost_core_s, 0), new.sign * ifnull(imbalance_lost_core_s, 0)
        FROM runs WHERE id = new.run_id
        ON CONFLICT DO UPDATE SET runs = runs + excluded.runs,
            user = iif(user = excluded.user, user, NULL),
            account = iif(account = excluded.account, account, NULL),
            partition = iif(partition = excluded.partition, partition, NULL),
            state = iif(state = excluded.state, state, NULL),
            lost_core_s = lost_core_s + excluded.lost_core_s,
            mpi_lost_core_s = mpi_lost_core_s + excluded.mpi_lost_core_s,
            imbalance_lost_core_s = imbalance_lost_core_s + excluded.imbalance_lost_core_s;
    DELETE FROM period_losses WHERE new.sign < 0 AND runs <= 0;
    DELETE FROM job_losses WHERE new.sign < 0 AND runs <= 0
        AND (job, uid) = (SELECT job, uid FROM runs WHERE id = new.run_id);
END;
-- A run's figures change only together with its state.
CREATE TRIGGER run_changing BEFORE UPDATE OF state, started_unix_s, user, account, partition ON runs
    WHEN old.state <> 'running' BEGIN INSERT INTO loss_updates VALUES (old.id, -1); END;
CREATE TRIGGER run_changed AFTER UPDATE OF state, started_unix_s, user, account, partition ON runs
    WHEN new.state <> 'running' BEGIN INSERT INTO loss_updates VALUES (new.id, 1); END;
CREATE TRIGGER run_leaving BEFORE DELETE ON runs
    WHEN old.state <> 'running' BEGIN INSERT INTO loss_updates VALUES (old.id, -1); END;
