/* ranking.c - a million runs take seconds to sum, so triggers keep two tables of sums. */
#include "aggregatord/store/runs/ranking.h"

#include "aggregatord/analysis/model/figures.h"

#include <math.h>
#include <string.h>

enum { DAY_S = 24 * 3600, LONG_PERIOD_DAYS = 32 }; /* as in the table of period_losses */

#define FIGURES "core_s, measured_core_s, mpi_lost_core_s, imbalance_lost_core_s"
#define SHARED_COLUMNS "uid, user, account, programs, " FIGURES
#define IF_MEASURED(sum) "iif(total(measured_core_s) > 0, " sum ", NULL)"
#define LOST "total(mpi_lost_core_s) + total(imbalance_lost_core_s)"

// clang-format off
static const char sums[] =
    "CAST(total(runs) AS INTEGER) AS runs, total(core_s) AS core_s,"
    " total(measured_core_s) AS measured_core_s,"
    " min(100 * total(measured_core_s) / total(core_s), 100.0) AS measured_pct,"
    " " IF_MEASURED(LOST) " AS lost_core_s,"
    " min(100 * (" LOST ") / total(measured_core_s), 100.0) AS lost_pct,"
    " " IF_MEASURED("total(mpi_lost_core_s)") " AS mpi_lost_core_s,"
    " " IF_MEASURED("total(imbalance_lost_core_s)") " AS imbalance_lost_core_s";
// clang-format on

/* Beside one max(), SQLite takes plain columns from the row that has it. A user whose name a node
 * did not know has digits, which sort before names. */
static const struct group {
    const char *columns;
    const char *key;
} groups[] = {
    [RANKING_JOB] = {"job, uid, user, nullif(job_name, '') AS job_name,"
                     " nullif(account, '') AS account, programs AS application,"
                     " max(core_s) AS largest,",
                     "+job, +uid"}, /* or SQLite would rather read all runs in that order */
    [RANKING_USER] = {"max(user) AS user, uid,", "uid"},
    [RANKING_ACCOUNT] = {"nullif(max(account), '') AS account,", "account COLLATE NOCASE"},
    [RANKING_APPLICATION] = {"programs AS application,", "programs"},
    [RANKING_ALL] = {"", NULL},
};

static const char *const keys[] = {[RANKING_LOST] = "lost_core_s",
                                   [RANKING_MPI] = "mpi_lost_core_s",
                                   [RANKING_IMBALANCE] = "imbalance_lost_core_s"};

static bool needs_runs(const struct selection *selection)
{
    return selection->job || selection->job_name || selection->array_task || selection->invocation;
}

/* Sums whole long periods, then whole days of the period that `since` falls in, then single runs of
 * the day that it falls in. */
static void write_periods(sqlite3_str *sql, const struct selection *selection)
{
    struct selection timeless = *selection;
    timeless.since_unix_s = 0;
    sqlite3_str_appendall(sql, "SELECT runs, " SHARED_COLUMNS " FROM period_losses");
    catalog_write_conditions(sql, &timeless);
    sqlite3_str_appendf(sql, " AND days = %d AND first_day >= ?15", LONG_PERIOD_DAYS);
    if (!(selection->since_unix_s > 0))
        return;
    sqlite3_str_appendall(sql, " UNION ALL SELECT runs, " SHARED_COLUMNS " FROM period_losses");
    catalog_write_conditions(sql, &timeless);
    sqlite3_str_appendall(sql, " AND days = 1 AND first_day >= ?14 AND first_day < ?15"
                               " UNION ALL SELECT 1, " SHARED_COLUMNS " FROM runs");
    catalog_write_conditions(sql, selection);
    sqlite3_str_appendf(sql, " AND started_unix_s < ?14 * %d", DAY_S);
}

static json_t *select_sums(struct database *database, const struct ranking *ranking, size_t limit)
{
    const struct group *group = &groups[ranking->group];
    struct selection selection = ranking->selection;
    selection.settled_only = true;
    sqlite3_str *sql = sqlite3_str_new(NULL);
    sqlite3_str_appendf(sql, "SELECT %s %s FROM (", group->columns, sums);
    if (ranking->group == RANKING_JOB || needs_runs(&selection)) {
        sqlite3_str_appendall(sql, "SELECT 1 AS runs, job, job_name, " SHARED_COLUMNS " FROM runs");
        catalog_write_conditions(sql, &selection);
    } else {
        write_periods(sql, &selection);
    }
    sqlite3_str_appendall(sql, ")");
    if (group->key)
        sqlite3_str_appendf(sql, " GROUP BY %s ORDER BY %s DESC, %s LIMIT ?8", group->key,
                            keys[ranking->key], group->key);
    const double day = ceil(fmax(selection.since_unix_s, 0) / DAY_S);
    const struct catalog_values values = {(int64_t)limit, (int64_t)day,
                                          (int64_t)ceil(day / LONG_PERIOD_DAYS) * LONG_PERIOD_DAYS};
    json_t *rows = catalog_rows(database, catalog_query(database, sql, &selection, values));
    for (size_t i = 0; i < json_array_size(rows); i++)
        json_object_del(json_array_get(rows, i), "largest");
    return rows;
}

static json_t *select_one_sum(struct database *database, const struct ranking *ranking)
{
    json_t *rows = select_sums(database, ranking, 1);
    json_t *row = json_incref(json_array_get(rows, 0));
    json_decref(rows);
    return row;
}

json_t *ranking_sums(struct database *database, const struct selection *selection)
{
    return select_one_sum(database,
                          &(struct ranking){.selection = *selection, .group = RANKING_ALL});
}

static double cost_of(const json_t *row, enum ranking_key key)
{
    const json_t *cost = json_object_get(row, keys[key]);
    return json_is_number(cost) ? json_number_value(cost) : -1;
}

static void insert_in_order(struct database *database, json_t *rows, json_t *row,
                            enum ranking_key key)
{
    size_t at = json_array_size(rows);
    while (at > 0 && cost_of(json_array_get(rows, at - 1), key) < cost_of(row, key))
        at--;
    if (json_array_insert_new(rows, at, row) != 0)
        database_fail(database, "out of memory");
}

/* Of job_losses: the jobs with a selected value, and those whose runs differ in it. */
struct slice {
    const char *alike, *mixed;
};

static struct slice slice_of(const struct selection *selection)
{
    const char *state = selection->stored_state;
    if (selection->viewer.confined)
        return (struct slice){"uid = ?13", NULL};
    if (selection->by_uid)
        return (struct slice){"uid = ?4", NULL};
    if (selection->user)
        return (struct slice){"user = ?3", "user IS NULL"};
    if (selection->account)
        return (struct slice){"account = ?11 COLLATE NOCASE", "account COLLATE NOCASE IS NULL"};
    if (state && strcmp(state, run_state_name(RUN_FINISHED)) != 0)
        return (struct slice){"state = ?7", "state IS NULL"};
    if (selection->partition)
        return (struct slice){"partition = ?12", "partition IS NULL"};
    return (struct slice){NULL, NULL};
}

/* A job's whole loss bounds that of its selected runs. So jobs are taken in the order of that
 * bound, until the next one cannot enter the ranking. Those of a slice are indexed by their whole
 * loss. */
static void walk_jobs(struct database *database, const struct ranking *ranking, const char *slice,
                      size_t limit, json_t *rows)
{
    struct ranking one = *ranking;
    one.selection.settled_only = true;
    sqlite3_str *sql = sqlite3_str_new(NULL);
    sqlite3_str_appendf(sql,
                        "SELECT job, uid, %s, %s FROM job_losses AS whole WHERE %s AND EXISTS"
                        " (SELECT 1 FROM runs INDEXED BY runs_by_launch",
                        keys[slice ? RANKING_LOST : one.key], keys[one.key],
                        slice ? slice : "true");
    catalog_write_conditions(sql, &one.selection);
    sqlite3_str_appendall(sql, " AND job = whole.job AND uid = whole.uid) ORDER BY 3 DESC");
    sqlite3_stmt *jobs = catalog_query(database, sql, &one.selection, (struct catalog_values){0});
    one.selection.job_key = JOB_BY_ID;
    one.selection.by_uid = true;
    while (database_next(database, jobs)) {
        const double least = json_array_size(rows) == limit
                                 ? cost_of(json_array_get(rows, limit - 1), one.key)
                                 : -INFINITY;
        if (sqlite3_column_double(jobs, 2) <= least)
            return;
        if (sqlite3_column_double(jobs, 3) < least)
            continue;
        one.selection.job = (const char *)sqlite3_column_text(jobs, 0);
        one.selection.uid = (uint32_t)sqlite3_column_int64(jobs, 1);
        insert_in_order(database, rows, select_one_sum(database, &one), one.key);
        json_array_remove(rows, limit);
    }
}

/* A walk passes about limit * all / runs jobs, and no more than those of its slice. */
static bool is_walk_shorter(struct database *database, const struct ranking *ranking, uint64_t runs,
                            size_t limit)
{
    const struct selection *selection = &ranking->selection;
    if (ranking->group != RANKING_JOB || selection->job)
        return false;
    if (slice_of(selection).alike && !needs_runs(selection) && !(selection->since_unix_s > 0))
        return runs > 10 * limit;
    return (double)runs * (double)runs >
           (double)limit * (double)catalog_count(database, &(struct selection){0});
}

json_t *ranking_rows(struct database *database, const struct ranking *ranking, uint64_t runs,
                     size_t limit)
{
    if (!is_walk_shorter(database, ranking, runs, limit))
        return select_sums(database, ranking, limit);
    json_t *rows = json_array();
    const struct slice slice = slice_of(&ranking->selection);
    walk_jobs(database, ranking, slice.alike, limit, rows);
    if (slice.mixed)
        walk_jobs(database, ranking, slice.mixed, limit, rows);
    return rows;
}
