#include "aggregatord/store/runs/user_usage.h"

#include "aggregatord/store/runs/growth.h"

#include <math.h>

/* A row with its entries in indexes, and the room that their pages keep free. */
enum {
    RUN_BYTES = 640,
    NODE_BYTES = 60,
    PART_BYTES = 160,
    FUNCTION_BYTES = 45,
    RANK_BYTES = 90,
    BLOB_BYTES = 32,
    DOCUMENTS_BYTES = 2000, /* until they are written */
    MOST_SLACK_BYTES = 1024,
};

/* A page ends with about half a row's room unused. */
static int64_t blob_bytes(int64_t length)
{
    const double slack = (double)length * (double)length / 6000;
    return length + BLOB_BYTES + (int64_t)fmin(slack, MOST_SLACK_BYTES);
}

static int64_t sum_blobs(struct database *database, const char *lengths, int64_t id)
{
    int64_t bytes = 0;
    sqlite3_stmt *rows = database_query(database, lengths, VALUES(INTEGER(id)));
    while (database_next(database, rows))
        bytes += blob_bytes(sqlite3_column_int64(rows, 0));
    return bytes;
}

static void add(struct database *database, int64_t run_id, struct growth added)
{
    database_run(database,
                 "UPDATE runs SET timeline_bytes = timeline_bytes + ?2,"
                 " table_bytes = max(table_bytes + ?3, 0) WHERE id = ?1",
                 VALUES(INTEGER(run_id), INTEGER(added.timeline_bytes),
                        INTEGER(added.table_bytes + added.summary_bytes)));
    growth_add(database, added);
}

/* Counts a run's bytes as they arrive, so that a burst of runs counts before their summaries are
 * written. A totals record adds nothing, since it replaces the last one. */
void user_usage_add_frame(struct database *database, int64_t run_id, int64_t part_id,
                          const struct frame *frame)
{
    const int64_t bytes = blob_bytes((int64_t)frame->size);
    if (run_id && frame->header.kind == FRAME_TIMELINE)
        add(database, run_id, (struct growth){.timeline_bytes = bytes});
    if (!run_id || frame->header.kind != FRAME_DETAIL)
        return;
    const int64_t replaced =
        sum_blobs(database, "SELECT length(frame) FROM details WHERE part_id = ?1", part_id);
    const bool is_new_run =
        !replaced && !database_integer(database, "SELECT table_bytes FROM runs WHERE id = ?1",
                                       VALUES(INTEGER(run_id)), 0);
    add(database, run_id,
        (struct growth){.table_bytes = bytes - replaced + (replaced ? 0 : PART_BYTES) +
                                       (is_new_run ? RUN_BYTES + DOCUMENTS_BYTES : 0)});
}

void user_usage_drop_timeline(struct database *database, const struct frame *frame)
{
    growth_add(database, (struct growth){.timeline_bytes = blob_bytes((int64_t)frame->size)});
}

/* A text counts once for each table and index that has it. */
int64_t user_usage_summary_bytes(struct database *database, int64_t run_id)
{
    static const char rows[] =
        "SELECT ?2 + ?3 * nodes + ?5 * (SELECT count(*) FROM functions WHERE run_id = ?1)"
        " + (SELECT sum(?4 + ifnull(length(CAST(program || label AS BLOB)), 0))"
        " FROM parts WHERE run_id = ?1)"
        " + 13 * length(CAST(job AS BLOB))"
        " + 4 * length(CAST(user || account || partition AS BLOB))"
        " + 2 * length(CAST(raw_job || base_job || job_name AS BLOB))"
        " + length(CAST(step || array_task || label || library || programs AS BLOB))"
        " FROM runs WHERE id = ?1";
    return sum_blobs(database, "SELECT length(body) FROM documents WHERE run_id = ?1", run_id) +
           database_integer(database, rows,
                            VALUES(INTEGER(run_id), INTEGER(RUN_BYTES), INTEGER(NODE_BYTES),
                                   INTEGER(PART_BYTES), INTEGER(FUNCTION_BYTES)),
                            RUN_BYTES);
}

void user_usage_add_rows(struct database *database, int64_t run_id, bool again)
{
    const int64_t summary_bytes = user_usage_summary_bytes(database, run_id);
    const int64_t frame_bytes =
        sum_blobs(database,
                  "SELECT length(frame) FROM parts JOIN details ON part_id = id WHERE run_id = ?1"
                  " UNION ALL"
                  " SELECT length(frame) FROM parts JOIN ticks ON part_id = id WHERE run_id = ?1",
                  run_id);
    const int64_t uncounted =
        summary_bytes + frame_bytes +
        database_integer(database, "SELECT ?2 * ranks_seen - table_bytes FROM runs WHERE id = ?1",
                         VALUES(INTEGER(run_id), INTEGER(RANK_BYTES)), 0);
    const int64_t new_summary_bytes = again ? 0 : summary_bytes;
    add(database, run_id,
        (struct growth){.table_bytes = uncounted - new_summary_bytes,
                        .summary_bytes = new_summary_bytes});
}
