#include "aggregatord/store/runs/intake.h"

#include "aggregatord/store/runs/finished_run.h"
#include "aggregatord/store/runs/part_totals.h"
#include "aggregatord/store/runs/placement.h"
#include "aggregatord/store/runs/port_totals.h"
#include "aggregatord/store/runs/user_usage.h"
#include "proto/idle_totals.h"

struct part {
    int64_t id; /* 0 if it is not stored yet */
    int64_t run_id;
    bool live;
    bool ended;
    bool closed;
    bool thinned;
    size_t ranks;
    int64_t detail_sequence;
    int64_t totals_sequence;
};

static struct part find_part(struct database *database, uint64_t wire_id)
{
    sqlite3_stmt *row =
        database_query(database,
                       "SELECT parts.id, run_id, status = 'live', status = 'ended', ranks,"
                       " detail_sequence, totals_sequence, coalesce(closed, run_id > 0), thinned"
                       " FROM parts LEFT JOIN runs ON runs.id = run_id WHERE wire_id = ?1",
                       VALUES(INTEGER(wire_id)));
    if (!database_next(database, row))
        return (struct part){.detail_sequence = -1, .totals_sequence = -1};
    return (struct part){
        .id = sqlite3_column_int64(row, 0),
        .run_id = sqlite3_column_int64(row, 1),
        .live = sqlite3_column_int(row, 2),
        .ended = sqlite3_column_int(row, 3),
        .ranks = (size_t)sqlite3_column_int64(row, 4),
        .detail_sequence = sqlite3_column_int64(row, 5),
        .totals_sequence = sqlite3_column_int64(row, 6),
        .closed = sqlite3_column_int(row, 7),
        .thinned = sqlite3_column_int(row, 8),
    };
}

static bool is_news(struct database *database, const struct part *part,
                    const struct frame_header *header)
{
    const int64_t sequence = (int64_t)header->sequence;
    if (part->closed)
        return false;
    if (header->kind == FRAME_TIMELINE)
        return !part->thinned &&
               !database_integer(database,
                                 "SELECT 1 FROM timelines WHERE part_id = ?1 AND sequence = ?2",
                                 VALUES(INTEGER(part->id), INTEGER(sequence)), false);
    return !part->ended && sequence > (header->kind == FRAME_TOTALS ? part->totals_sequence
                                                                    : part->detail_sequence);
}

/* An update takes the old row's place, where a REPLACE would also rewrite its neighbours. */
#define OR_UPDATE " ON CONFLICT DO UPDATE SET frame = ?2"

static void store_frame(struct database *database, struct part *part, const struct frame *frame,
                        const Wire__Record *record, const struct intake_context *intake)
{
    static const char *const statements[] = {
        [FRAME_TOTALS] = "INSERT INTO ticks (part_id, frame) VALUES (?1, ?2)" OR_UPDATE,
        [FRAME_DETAIL] = "INSERT INTO details (part_id, frame) VALUES (?1, ?2)" OR_UPDATE,
        [FRAME_TIMELINE] = "INSERT INTO timelines (part_id, frame, sequence) VALUES (?1, ?2, ?3)",
    };
    const struct frame_header *header = &frame->header;
    const int64_t sequence = (int64_t)header->sequence;
    user_usage_add_frame(database, part->run_id, part->id, frame);
    database_run(database, statements[header->kind],
                 VALUES(INTEGER(part->id), BLOB(frame->bytes, frame->size), INTEGER(sequence)));
    if (record->detail) {
        part->detail_sequence = sequence;
        part->ended = header->final;
        placement_name_user(database, part->run_id, record->detail->launch);
        part_totals_store_names(database, part->id, record->detail);
    }
    if (!record->totals || (!header->final && sequence < part->totals_sequence))
        return;
    part->totals_sequence = sequence;
    part_totals_store(database, part->id, record);
    port_totals_store(database, part->id, record, header->final, intake);
    if (record->detail)
        database_run(database, "DELETE FROM ticks WHERE part_id = ?1", VALUES(INTEGER(part->id)));
}

/* An assignment to an indexed column rewrites the index even if the value stays, so the usual
 * record, of a live part that stays where it is, takes the first statement alone. */
static void update_part(struct database *database, const struct part *before,
                        const struct part *after, size_t bytes, double heard_unix_s)
{
    database_run(database,
                 "UPDATE parts SET heard_unix_s = ?2, ranks = ?3, detail_sequence = ?4,"
                 " totals_sequence = ?5, collected_bytes = collected_bytes + ?6 WHERE id = ?1",
                 VALUES(INTEGER(after->id), REAL(heard_unix_s), INTEGER(after->ranks),
                        INTEGER(after->detail_sequence), INTEGER(after->totals_sequence),
                        INTEGER(bytes)));
    if (before->live && !after->ended && after->run_id == before->run_id)
        return;
    database_run(
        database, "UPDATE parts SET run_id = nullif(?2, 0), status = ?3 WHERE id = ?1",
        VALUES(INTEGER(after->id), INTEGER(after->run_id), TEXT(after->ended ? "ended" : "live")));
    if (before->run_id && before->run_id != after->run_id)
        finished_run_invalidate(database, before->run_id);
    if (after->run_id)
        finished_run_invalidate(database, after->run_id);
}

/* A part that turns out to be of a closed run keeps only its row in parts, by which its later
 * records are recognised. */
static void close_part(struct database *database, const struct part *before,
                       const struct part *after)
{
    const struct value *values = VALUES(INTEGER(after->id), INTEGER(after->run_id));
    database_run(database, "DELETE FROM details WHERE part_id = ?1", values);
    database_run(database, "DELETE FROM ticks WHERE part_id = ?1", values);
    database_run(database, "DELETE FROM timelines WHERE part_id = ?1", values);
    database_run(
        database,
        "UPDATE parts SET run_id = ?2, status = 'ended', collected_bytes = 0 WHERE id = ?1",
        values);
    if (before->run_id)
        finished_run_invalidate(database, before->run_id);
}

int intake_record(struct database *database, struct codec *codec, const struct frame *frame,
                  const struct intake_context *intake, struct error *refusal)
{
    if (frame->header.sequence > INT64_MAX)
        return error_set(refusal, "a record's sequence number is out of range");
    const struct part before = find_part(database, frame->header.part);
    if (frame->header.kind == FRAME_TIMELINE && before.thinned && before.live && !before.closed)
        user_usage_drop_timeline(database, frame);
    if (!is_news(database, &before, &frame->header))
        return 0;
    if (intake->store_is_full && !before.run_id)
        return error_set(refusal, INTAKE_FULL);
    const Wire__Record *record = codec_decode_record(codec, frame, refusal);
    if (!record)
        return -1;
    if (record->detail && before.run_id &&
        !placement_agrees(database, before.run_id, record->detail->launch))
        return error_set(refusal, "a detail names another launch than its part's earlier ones");

    struct part part = before;
    if (!part.id)
        part.id =
            database_insert(database, "INSERT INTO parts (wire_id, heard_unix_s) VALUES (?1, 0)",
                            VALUES(INTEGER(frame->header.part)));
    if (record->detail && record->totals->n_rank != part.ranks) {
        const struct unplaced_part unplaced = {part.id, part.run_id, record,
                                               intake->clock_offset_s};
        part.run_id = placement_assign(database, &unplaced);
        part.ranks = record->totals->n_rank;
        if (placement_is_closed(database, part.run_id)) {
            close_part(database, &before, &part);
            return 0;
        }
    }
    store_frame(database, &part, frame, record, intake);
    update_part(database, &before, &part, is_idle_totals(record) ? 0 : frame->size,
                intake->heard_unix_s);
    return 0;
}

void intake_credit_bytes(struct database *database, uint64_t part, uint64_t collected_bytes)
{
    if (find_part(database, part).closed)
        return;
    const size_t changed = database_run(
        database,
        "UPDATE parts SET collected_bytes = ?2 WHERE wire_id = ?1 AND collected_bytes < ?2",
        VALUES(INTEGER(part), INTEGER(collected_bytes)));
    const int64_t run_id = changed ? intake_run_of(database, part) : 0;
    if (run_id)
        finished_run_invalidate(database, run_id);
}

int64_t intake_run_of(struct database *database, uint64_t part)
{
    return find_part(database, part).run_id;
}
