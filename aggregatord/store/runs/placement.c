/* placement.c - a launch key can recur, in turn or at once, and the nodes' clocks can be wrong.
 * So the key only gives candidates. A shared process proves one, another process in the same rank
 * rules one out, and among the rest the same `aggctl run`, then the nearest start, decides. The
 * work for a part is one index probe for each of its own ranks, whatever the size of the run.
 * A node that ssh reached lacks the scheduler's variables and makes up a job. Its part joins the
 * run of the scheduler's job, or its run takes that job when another part brings it. */
#include "aggregatord/store/runs/placement.h"

#include "aggregatord/store/runs/finished_run.h"
#include "common/units.h"
#include "proto/launch.h"

enum { MOST_CANDIDATES = 256 };

enum match { MATCH_UNKNOWN, MATCH_PROVEN, MATCH_RULED_OUT };

#define SAME_LAUNCH "job = ?1 AND launch = ?2 AND uid = ?3 AND restart = ?4 AND world_size = ?5"
#define SAME_WORLD "launch = ?2 AND uid = ?3 AND world_size = ?5"
#define HAS_DERIVED_JOB "raw_job = '' AND job GLOB '" LAUNCH_DERIVED_JOB_GLOB "'"
#define LAUNCH_VALUES(of)                                                               \
    TEXT((of)->job), INTEGER((of)->launch), INTEGER((of)->uid), INTEGER((of)->restart), \
        INTEGER((of)->world_size)

bool placement_agrees(struct database *database, int64_t run_id, const Wire__Launch *launch)
{
    return database_integer(
        database,
        "SELECT " SAME_LAUNCH " OR ?7 AND raw_job <> '' AND " SAME_WORLD " FROM runs WHERE id = ?6",
        VALUES(LAUNCH_VALUES(launch), INTEGER(run_id), INTEGER(launch_job_is_derived(launch))),
        true);
}

bool placement_is_closed(struct database *database, int64_t run_id)
{
    return database_integer(database, "SELECT closed FROM runs WHERE id = ?1",
                            VALUES(INTEGER(run_id)), true);
}

static double node_start_s(const struct unplaced_part *part)
{
    return (double)part->record->detail->launch->start_unix_ns / NS_PER_S;
}

static double start_s(const struct unplaced_part *part)
{
    return node_start_s(part) - part->clock_offset_s;
}

static enum match match_of(struct database *database, const struct unplaced_part *part,
                           int64_t run_id)
{
    const Wire__Totals *totals = part->record->totals;
    const uint64_t *instances = part->record->detail->members->instance;
    enum match found = MATCH_UNKNOWN;
    for (size_t i = 0; i < totals->n_rank && found != MATCH_RULED_OUT; i++)
        found = (enum match)database_integer(
            database,
            "SELECT iif(instance = ?4, ?5, ?6) FROM members"
            " WHERE run_id = ?1 AND rank = ?2 AND part_id <> ?3",
            VALUES(INTEGER(run_id), INTEGER(totals->rank[i]), INTEGER(part->part_id),
                   INTEGER(instances[i]), INTEGER(MATCH_PROVEN), INTEGER(MATCH_RULED_OUT)),
            found);
    return found;
}

/* The corrected starts can be wrong too: a Hello that waited in a queue looks like a slow clock. So
 * it is enough for the nodes' own clocks to agree. A closed run may have only each part's first
 * rank left in members, too few to rule out another launch's part. So one that had all its ranks
 * takes only a part that shares a process with it. */
static int64_t find_run(struct database *database, const struct unplaced_part *part)
{
    const Wire__Launch *launch = part->record->detail->launch;
    sqlite3_stmt *candidates = database_query(
        database,
        "SELECT id, min(abs(started_unix_s - ?6), abs(node_started_unix_s - ?7)) AS gap, complete"
        " FROM (SELECT id, started_unix_s, node_started_unix_s, invocation,"
        " closed AND ranks_seen = ranks_expected AS complete FROM runs WHERE " SAME_LAUNCH
        " UNION ALL SELECT id, started_unix_s, node_started_unix_s, invocation,"
        " ranks_seen = ranks_expected FROM deleted_runs WHERE " SAME_LAUNCH ")"
        " ORDER BY gap > ?8, invocation IS ?9 DESC, abs(started_unix_s - ?6) LIMIT ?10",
        VALUES(LAUNCH_VALUES(launch), REAL(start_s(part)), REAL(node_start_s(part)),
               INTEGER(PLACEMENT_START_GAP_S), INTEGER(launch->invocation),
               INTEGER(MOST_CANDIDATES)));
    int64_t nearest = 0;
    while (database_next(database, candidates)) {
        const int64_t run_id = sqlite3_column_int64(candidates, 0);
        const enum match found = match_of(database, part, run_id);
        if (found == MATCH_PROVEN)
            return run_id;
        if (found == MATCH_UNKNOWN && !nearest && !sqlite3_column_int(candidates, 2) &&
            sqlite3_column_double(candidates, 1) <= PLACEMENT_START_GAP_S)
            nearest = run_id;
    }
    return nearest;
}

/* The run of the same launch in which only the other side knows the scheduler's job. */
static int64_t find_run_of_other_job(struct database *database, const struct unplaced_part *part)
{
    const Wire__Launch *launch = part->record->detail->launch;
    const bool is_derived = launch_job_is_derived(launch);
    if (!launch->launch || part->record->totals->n_rank >= launch_ranks_expected(launch) ||
        (!is_derived && !*launch->raw_job))
        return 0;
    sqlite3_stmt *candidates = database_query(
        database,
        "SELECT id FROM runs INDEXED BY runs_by_launch_key WHERE " SAME_WORLD
        " AND started_unix_s BETWEEN ?6 - ?7 AND ?6 + ?7 AND NOT closed"
        " AND iif(?8, raw_job <> '', " HAS_DERIVED_JOB ") ORDER BY abs(started_unix_s - ?6)",
        VALUES(LAUNCH_VALUES(launch), REAL(start_s(part)), INTEGER(PLACEMENT_START_GAP_S),
               INTEGER(is_derived)));
    while (database_next(database, candidates))
        if (match_of(database, part, sqlite3_column_int64(candidates, 0)) != MATCH_RULED_OUT)
            return sqlite3_column_int64(candidates, 0);
    return 0;
}

#define NEWEST_NUMBERS                             \
    "(SELECT sum(runs) FROM jobs WHERE job = ?1)," \
    " (SELECT own_runs FROM jobs WHERE job = ?1 AND uid = ?3)"

static void count_run(struct database *database, const Wire__Launch *launch)
{
    database_run(database,
                 "INSERT INTO jobs VALUES (?1, ?2, 1, 1) ON CONFLICT (job, uid)"
                 " DO UPDATE SET runs = runs + 1, own_runs = own_runs + 1",
                 VALUES(TEXT(launch->job), INTEGER(launch->uid)));
}

/* A run that has ended is taken off its old job's sums as its summary is withdrawn. */
static void move_to_job(struct database *database, const Wire__Launch *launch, int64_t run_id)
{
    finished_run_invalidate(database, run_id);
    database_run(database,
                 "DELETE FROM jobs WHERE job = (SELECT job FROM runs WHERE id = ?1)"
                 " AND NOT EXISTS (SELECT 1 FROM runs WHERE job = jobs.job AND id <> ?1)"
                 " AND NOT EXISTS (SELECT 1 FROM deleted_runs WHERE job = jobs.job)",
                 VALUES(INTEGER(run_id)));
    count_run(database, launch);
    database_run(database,
                 "UPDATE runs SET (job, restart, run, own_run) = (?1, ?4, " NEWEST_NUMBERS ")"
                 " WHERE id = ?6",
                 VALUES(LAUNCH_VALUES(launch), INTEGER(run_id)));
}

static int64_t start_run(struct database *database, const struct unplaced_part *part)
{
    const Wire__Launch *launch = part->record->detail->launch;
    count_run(database, launch);
    return database_insert(database,
                           "INSERT INTO runs (job, launch, uid, restart, world_size, user, label,"
                           " invocation, started_unix_s, node_started_unix_s, ranks_expected,"
                           " run, own_run)"
                           " VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, nullif(?8, 0), ?9, ?10, ?11,"
                           " " NEWEST_NUMBERS ")",
                           VALUES(LAUNCH_VALUES(launch), TEXT(launch->user), TEXT(launch->label),
                                  INTEGER(launch->invocation), REAL(start_s(part)),
                                  REAL(node_start_s(part)),
                                  INTEGER(launch_ranks_expected(launch))));
}

/* A node may lack what another has: the environment of `aggctl run`. */
static void join_run(struct database *database, const struct unplaced_part *part, int64_t run_id)
{
    const Wire__Launch *launch = part->record->detail->launch;
    database_run(database,
                 "UPDATE runs SET started_unix_s = min(started_unix_s, ?2),"
                 " invocation = coalesce(invocation, nullif(?3, 0)),"
                 " ranks_expected = max(ranks_expected, ?4) WHERE id = ?1",
                 VALUES(INTEGER(run_id), REAL(start_s(part)), INTEGER(launch->invocation),
                        INTEGER(launch_ranks_expected(launch))));
}

/* Nodes may disagree, and the outcome must not depend on which comes first. mpirun starts its own
 * node's ranks in the step that it is in, and the others in a new one, whose number is higher. */
static void describe_batch(struct database *database, const Wire__Launch *launch, int64_t run_id)
{
    database_run(database,
                 "UPDATE runs SET step = iif((?2 GLOB '[0-9]*', length(?2), ?2)"
                 " > (step GLOB '[0-9]*', length(step), step), ?2, step),"
                 " raw_job = max(raw_job, ?3), base_job = max(base_job, ?4),"
                 " array_task = max(array_task, ?5), job_name = max(job_name, ?6),"
                 " account = max(account, ?7), partition = max(partition, ?8) WHERE id = ?1",
                 VALUES(INTEGER(run_id), TEXT(launch->step), TEXT(launch->raw_job),
                        TEXT(launch->base_job), TEXT(launch->array_task), TEXT(launch->job_name),
                        TEXT(launch->account), TEXT(launch->partition)));
}

static void for_each_member(struct database *database, const char *sql,
                            const struct unplaced_part *part, int64_t run_id)
{
    const Wire__Totals *totals = part->record->totals;
    for (size_t i = 0; i < totals->n_rank; i++)
        database_run(database, sql,
                     VALUES(INTEGER(run_id), INTEGER(totals->rank[i]), INTEGER(part->part_id),
                            INTEGER(part->record->detail->members->instance[i]), INTEGER(i == 0)));
}

void placement_name_user(struct database *database, int64_t run_id, const Wire__Launch *launch)
{
    database_run(database,
                 "UPDATE runs SET user = ?2 WHERE id = ?1 AND user = CAST(uid AS TEXT)"
                 " AND user <> ?2",
                 VALUES(INTEGER(run_id), TEXT(launch->user)));
}

void placement_raise_number(struct database *database, int64_t run_id, const char *job, uint64_t by)
{
    database_run(database, "UPDATE runs SET run = run + ?3 WHERE id = ?1 AND job = ?2",
                 VALUES(INTEGER(run_id), TEXT(job), INTEGER(by)));
}

int64_t placement_assign(struct database *database, const struct unplaced_part *part)
{
    int64_t run_id = part->run_id;
    if (run_id && match_of(database, part, run_id) == MATCH_RULED_OUT) {
        for_each_member(database,
                        "DELETE FROM members WHERE run_id = ?1 AND rank = ?2 AND part_id = ?3",
                        part, run_id);
        run_id = 0;
    }
    if (!run_id)
        run_id = find_run(database, part);
    if (!run_id && (run_id = find_run_of_other_job(database, part)) &&
        *part->record->detail->launch->raw_job)
        move_to_job(database, part->record->detail->launch, run_id);
    if (run_id && placement_is_closed(database, run_id))
        return run_id;
    if (run_id)
        join_run(database, part, run_id);
    else
        run_id = start_run(database, part);
    describe_batch(database, part->record->detail->launch, run_id);
    for_each_member(database,
                    "INSERT OR IGNORE INTO members (run_id, rank, part_id, instance, witness)"
                    " VALUES (?1, ?2, ?3, ?4, ?5)",
                    part, run_id);
    return run_id;
}
