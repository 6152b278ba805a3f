#include "aggregatord/store/runs/thinning.h"

#include "aggregatord/store/runs/finished_run.h"
#include "aggregatord/store/runs/user_usage.h"

/* Costs, in plain rows. A frame has pages of its own, and a run's index entries are scattered. */
enum { FRAME_COST = 32, PART_COST = 8, MARK_COST = 64 };

/* Parts that never had a detail belong to no run, and are purged under this run id. */
enum { STRAYS = 0, STRAYS_AT_ONCE = 16 };

#define OF_PARTS(table)                                                                   \
    "DELETE FROM " table " WHERE rowid IN (SELECT " table ".rowid FROM parts JOIN " table \
    " ON part_id = id WHERE run_id = ?1 LIMIT ?2)"
#define MEMBERS(condition)                                                                    \
    "DELETE FROM members WHERE run_id = ?1 AND (rank, part_id) IN (SELECT rank, part_id FROM" \
    " members WHERE run_id = ?1 AND " condition " LIMIT ?2)"

static const struct purge {
    enum thinned from;
    size_t cost;
    const char *delete_some;
} purges[] = {
    {THINNED_TIMELINE, FRAME_COST, OF_PARTS("timelines")},
    {THINNED_TO_SUMMARY, FRAME_COST, OF_PARTS("ticks")},
    {THINNED_TO_SUMMARY, FRAME_COST, OF_PARTS("details")},
    {THINNED_TO_SUMMARY, 1, DELETE_SOME("ranks", "rank")},
    {THINNED_TO_SUMMARY, 1, MEMBERS("NOT witness")},
    {THINNED_TO_DELETED, 1, DELETE_SOME("nodes", "node")},
    {THINNED_TO_DELETED, 1, DELETE_SOME("functions", "name")},
    {THINNED_TO_DELETED, FRAME_COST, DELETE_SOME("documents", "view")},
    {THINNED_AWAY, 1, MEMBERS("witness")},
    {THINNED_AWAY, PART_COST, DELETE_SOME("parts", "id")},
};

enum thinned thinning_of(struct database *database, int64_t run_id)
{
    return (enum thinned)database_integer(database, "SELECT thinned FROM runs WHERE id = ?1",
                                          VALUES(INTEGER(run_id)), THINNED_TO_DELETED);
}

static void order_purge(struct database *database, int64_t run_id, enum thinned level)
{
    database_run(database, "REPLACE INTO purges (run_id, level) VALUES (?1, ?2)",
                 VALUES(INTEGER(run_id), INTEGER(level)));
}

static void thin_run(struct database *database, int64_t run_id, enum thinned level)
{
    const bool has_tables = level < THINNED_TO_SUMMARY;
    database_run(database,
                 "UPDATE runs SET thinned = ?2, closed = state <> 'running', timeline_bytes = 0,"
                 " table_bytes = ?3 * table_bytes, summary_bytes = ?4 WHERE id = ?1",
                 VALUES(INTEGER(run_id), INTEGER(level), INTEGER(has_tables),
                        INTEGER(has_tables ? 0 : user_usage_summary_bytes(database, run_id))));
}

static void delete_run(struct database *database, const struct value *run)
{
    database_run(database,
                 "INSERT INTO deleted_runs SELECT id, job, launch, uid, restart, world_size,"
                 " ranks_expected,"
                 " ranks_seen, invocation, started_unix_s, node_started_unix_s,"
                 " (SELECT clock_s FROM store),"
                 " 200 + 200 * (SELECT count(*) FROM parts WHERE run_id = ?1)"
                 " FROM runs WHERE id = ?1",
                 run);
    database_run(database, "DELETE FROM runs WHERE id = ?1", run);
}

static void forget_run(struct database *database, const struct value *run)
{
    database_run(database,
                 "UPDATE jobs SET own_runs = 0"
                 " WHERE (job, uid) = (SELECT job, uid FROM deleted_runs WHERE id = ?1)"
                 " AND NOT EXISTS (SELECT 1 FROM runs WHERE job = jobs.job AND +uid = jobs.uid)"
                 " AND NOT EXISTS (SELECT 1 FROM deleted_runs"
                 " WHERE job = jobs.job AND uid = jobs.uid AND id <> ?1)",
                 run);
    database_run(database,
                 "DELETE FROM jobs WHERE job = (SELECT job FROM deleted_runs WHERE id = ?1)"
                 " AND NOT EXISTS (SELECT 1 FROM runs WHERE job = jobs.job)"
                 " AND NOT EXISTS (SELECT 1 FROM deleted_runs WHERE job = jobs.job AND id <> ?1)",
                 run);
    database_run(database, "DELETE FROM deleted_runs WHERE id = ?1", run);
}

void thinning_apply(struct database *database, int64_t run_id, enum thinned level)
{
    const struct value *run = VALUES(INTEGER(run_id));
    if (level == THINNED_AWAY)
        forget_run(database, run);
    else if (level == THINNED_TO_DELETED)
        delete_run(database, run);
    else
        thin_run(database, run_id, level);
    if (level == THINNED_TIMELINE)
        finished_run_invalidate(database, run_id);
    order_purge(database, run_id, level);
}

bool thinning_drop_strays(struct database *database, double heard_before_unix_s)
{
    if (!database_run(database,
                      "UPDATE parts SET run_id = ?1 WHERE id IN (SELECT id FROM parts WHERE"
                      " run_id IS NULL AND status = 'silent' AND heard_unix_s < ?2 LIMIT ?3)",
                      VALUES(INTEGER(STRAYS), REAL(heard_before_unix_s), INTEGER(STRAYS_AT_ONCE))))
        return false;
    order_purge(database, STRAYS, THINNED_AWAY);
    return true;
}

static void spend(size_t *rows_left, size_t cost)
{
    *rows_left -= cost < *rows_left ? cost : *rows_left;
}

bool thinning_purge(struct database *database, size_t *rows_left)
{
    sqlite3_stmt *row = database_query(database, "SELECT run_id, level FROM purges LIMIT 1", NULL);
    if (!database_next(database, row))
        return false;
    const int64_t run_id = sqlite3_column_int64(row, 0);
    const enum thinned level = (enum thinned)sqlite3_column_int(row, 1);
    for (size_t i = 0; i < sizeof purges / sizeof *purges && purges[i].from <= level; i++) {
        const size_t most = *rows_left / purges[i].cost + 1;
        const size_t deleted =
            database_run(database, purges[i].delete_some, VALUES(INTEGER(run_id), INTEGER(most)));
        spend(rows_left, deleted * purges[i].cost);
        if (deleted == most)
            return true;
    }
    database_run(database, "DELETE FROM purges WHERE run_id = ?1", VALUES(INTEGER(run_id)));
    spend(rows_left, MARK_COST);
    return true;
}
