#include "aggregatord/store/runs/catalog.h"

#include "aggregatord/store/runs/part_totals.h"
#include "common/array.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { COLUMN_ID, COLUMN_UID, COLUMN_INVOCATION, COLUMN_RANK_SECONDS, COLUMN_STALE, FIRST_OF_ROW };

#define ENTRY_COLUMNS(number)                                             \
    "id, uid, invocation, rank_seconds, state = 'running', job, " number  \
    " AS run," CATALOG_BATCH_COLUMNS                                      \
    " user, nullif(label, '') AS label, programs, state, started_unix_s," \
    " world_size, ranks_expected, ranks_seen, nodes, wall_s, mpi_pct, load_balance"

static const char *const job_conditions[] = {
    [JOB_BY_ID] = "job = ?1",
    [JOB_BY_RAW_ID] = "raw_job = ?1",
    [JOB_BY_ANY_ID] = "(job = ?1 OR raw_job = ?1 OR base_job = ?1)",
};

static bool is_state(const char *name, enum run_state state)
{
    return name && strcmp(name, run_state_name(state)) == 0;
}

/* SQLite knows nothing of how many runs share a value, so it is left one index to filter by: that
 * of the first condition in force, in this order. A unary + keeps SQLite from using a column's
 * index. */
static void write_conditions(sqlite3_str *sql, const struct selection *selection, bool ordered)
{
    const char *state = selection->stored_state;
    /* Most runs are finished, so for those the index of the order serves better. */
    const bool common = is_state(state, RUN_FINISHED);
    const bool running = is_state(state, RUN_RUNNING);
    const struct {
        bool in_force;
        const char *text;
    } conditions[] = {
        {selection->invocation, "invocation = ?5"},
        {selection->job, job_conditions[selection->job_key]},
        {running, "state = ?7"},
        {selection->job_name, "job_name = ?10"},
        {selection->viewer.confined, "uid = ?13"},
        {selection->user, "user = ?3"},
        {selection->by_uid, "uid = ?4"},
        {selection->account, "account = ?11 COLLATE NOCASE"}, /* as in Slurm */
        {state && !common && !running, "state = ?7"},
        {selection->partition, "partition = ?12"},
        {common, ordered ? "+state = ?7" : "state = ?7"},
        {selection->raw_job, "raw_job = ?17"},
        {selection->step, "step = ?2"},
        {selection->array_task, "array_task = ?9"},
        {selection->settled_only && (!state || running), "state <> 'running'"},
    };
    bool first = true;
    for (size_t i = 0; i < sizeof conditions / sizeof *conditions; i++)
        if (conditions[i].in_force) {
            sqlite3_str_appendf(sql, first ? " WHERE %s" : " AND +%s", conditions[i].text);
            first = false;
        }
    /* A user's own number is never above the job's, which is the one that has an index. */
    if (selection->run) {
        sqlite3_str_appendf(sql, " %s %s", first ? "WHERE" : "AND",
                            selection->viewer.confined ? "runs.run >= ?16 AND own_run = ?16"
                                                       : "runs.run = ?16");
        first = false;
    }
    /* The start time is the second column of most of those indexes. */
    if (selection->since_unix_s > 0)
        sqlite3_str_appendall(sql,
                              first ? " WHERE started_unix_s >= ?6" : " AND started_unix_s >= ?6");
}

void catalog_write_conditions(sqlite3_str *sql, const struct selection *selection)
{
    write_conditions(sql, selection, false);
}

sqlite3_stmt *catalog_query(struct database *database, sqlite3_str *text,
                            const struct selection *selection, struct catalog_values values)
{
    char *sql = sqlite3_str_finish(text);
    if (!sql)
        database_fail(database, "out of memory");
    sqlite3_stmt *rows = database_query(
        database, sql,
        VALUES(TEXT(selection->job), TEXT(selection->step), TEXT(selection->user),
               INTEGER(selection->uid), INTEGER(selection->invocation),
               REAL(selection->since_unix_s), TEXT(selection->stored_state), INTEGER(values.limit),
               TEXT(selection->array_task), TEXT(selection->job_name), TEXT(selection->account),
               TEXT(selection->partition), INTEGER(selection->viewer.uid), INTEGER(values.from),
               INTEGER(values.to), INTEGER(selection->run), TEXT(selection->raw_job)));
    sqlite3_free(sql);
    return rows;
}

static sqlite3_stmt *select_runs(struct database *database, const char *columns,
                                 const struct selection *selection, const char *ending,
                                 int64_t limit)
{
    sqlite3_str *text = sqlite3_str_new(NULL);
    sqlite3_str_appendf(text, "SELECT %s FROM runs", columns);
    write_conditions(text, selection, *ending);
    sqlite3_str_appendall(text, ending);
    return catalog_query(database, text, selection, (struct catalog_values){.limit = limit});
}

static json_t *figure_to_json(double figure)
{
    return isfinite(figure) ? json_real(figure) : json_null();
}

static json_t *column_to_json(sqlite3_stmt *row, int column)
{
    switch (sqlite3_column_type(row, column)) {
    case SQLITE_INTEGER:
        return json_integer(sqlite3_column_int64(row, column));
    case SQLITE_FLOAT:
        return figure_to_json(sqlite3_column_double(row, column));
    case SQLITE_TEXT:
        return json_string((const char *)sqlite3_column_text(row, column));
    default:
        return json_null();
    }
}

static json_t *columns_to_json(sqlite3_stmt *row, int first)
{
    json_t *object = json_object();
    for (int column = first; column < sqlite3_column_count(row); column++)
        if (json_object_set_new(object, sqlite3_column_name(row, column),
                                column_to_json(row, column)) != 0) {
            json_decref(object);
            return NULL;
        }
    return object;
}

json_t *catalog_rows(struct database *database, sqlite3_stmt *rows)
{
    json_t *array = json_array();
    while (database_next(database, rows)) {
        json_t *row = columns_to_json(rows, 0);
        if (!row)
            database_fail(database, "out of memory, or a stored text is not UTF-8");
        else if (json_array_append_new(array, row) != 0)
            database_fail(database, "out of memory");
    }
    return array;
}

static int append_entry(struct catalog_entries *entries, sqlite3_stmt *row)
{
    if (!ARRAY_RESERVE(entries->items, entries->count, 1))
        return -1;
    json_t *object = columns_to_json(row, FIRST_OF_ROW);
    if (!object)
        return -1;
    entries->items[entries->count++] = (struct catalog_entry){
        .id = sqlite3_column_int64(row, COLUMN_ID),
        .uid = (uint32_t)sqlite3_column_int64(row, COLUMN_UID),
        .invocation = (uint64_t)sqlite3_column_int64(row, COLUMN_INVOCATION),
        .rank_seconds = sqlite3_column_double(row, COLUMN_RANK_SECONDS),
        .settled = !sqlite3_column_int(row, COLUMN_STALE),
        .stale = sqlite3_column_int(row, COLUMN_STALE),
        .row = object,
    };
    return 0;
}

void catalog_list(struct database *database, const struct selection *selection,
                  const struct order *order, uint64_t limit, struct catalog_entries *entries)
{
    const char *direction = order->descending ? "DESC" : "ASC";
    char ending[128];
    snprintf(ending, sizeof ending, " ORDER BY runs.%s %s NULLS LAST, id %s LIMIT ?8",
             order->column, direction, direction);
    const char *columns =
        selection->viewer.confined ? ENTRY_COLUMNS("own_run") : ENTRY_COLUMNS("run");
    sqlite3_stmt *rows = select_runs(database, columns, selection, ending,
                                     limit == 0 || limit > INT64_MAX ? -1 : (int64_t)limit);
    while (database_next(database, rows))
        if (append_entry(entries, rows) != 0)
            database_fail(database, "out of memory, or a stored text is not UTF-8");
}

static int64_t count_matches(struct database *database, const struct selection *selection)
{
    sqlite3_stmt *row = select_runs(database, "count(*)", selection, "", 0);
    return database_next(database, row) ? sqlite3_column_int64(row, 0) : 0;
}

bool catalog_has_any(struct database *database, const struct selection *selection)
{
    return database_next(database, select_runs(database, "1", selection, "", 0));
}

static bool keeps_every_run(const struct selection *selection)
{
    sqlite3_str *conditions = sqlite3_str_new(NULL);
    write_conditions(conditions, selection, false);
    const bool none =
        sqlite3_str_errcode(conditions) == SQLITE_OK && sqlite3_str_length(conditions) == 0;
    sqlite3_free(sqlite3_str_finish(conditions));
    return none;
}

/* Ids count up from 1 with no gaps. */
static int64_t count_all(struct database *database)
{
    return database_integer(
        database, "SELECT seq - deleted_runs FROM sqlite_sequence, store WHERE name = 'runs'", NULL,
        0);
}

/* SQLite counts row by row. Most runs are finished, so count the others and subtract. */
int64_t catalog_count(struct database *database, const struct selection *selection)
{
    if (keeps_every_run(selection))
        return count_all(database);
    struct selection others = *selection;
    others.stored_state = NULL;
    others.settled_only = false;
    if (!is_state(selection->stored_state, RUN_FINISHED) || !keeps_every_run(&others))
        return count_matches(database, selection);
    int64_t count = count_all(database);
    for (enum run_state state = 0; state < RUN_STATE_COUNT; state++) {
        others.stored_state = run_state_name(state);
        count -= state == RUN_FINISHED ? 0 : count_matches(database, &others);
    }
    return count;
}

int64_t catalog_count_running(const struct reader *reader, struct viewer viewer)
{
    return database_integer(
        reader->database,
        "SELECT count(DISTINCT run_id) FROM parts INDEXED BY live_parts"
        " WHERE status = 'live' AND heard_unix_s >= ?1"
        " AND (?2 IS NULL OR ?2 = (SELECT uid FROM runs WHERE id = run_id))",
        VALUES(REAL(reader->silent_before_unix_s), INTEGER_IF(viewer.confined, viewer.uid)), 0);
}

static int set_listing(struct catalog_entry *entry, const struct listing *listing,
                       const char *programs, const char *label)
{
    entry->stale = false;
    entry->rank_seconds = listing->rank_seconds;
    return json_object_update_new(
        entry->row,
        json_pack("{ss? ss ss sI sI so so so}", "label", *label ? label : NULL, "programs",
                  programs, "state", run_state_name(listing->state), "ranks_seen",
                  (json_int_t)listing->ranks_seen, "nodes", (json_int_t)listing->nodes, "wall_s",
                  figure_to_json(listing->wall_s), "mpi_pct", figure_to_json(listing->mpi_pct),
                  "load_balance", figure_to_json(listing->load_balance)));
}

static void refresh_from(struct database *database, struct catalog_entry *entry,
                         const struct run *run)
{
    struct error err = {"out of memory"};
    struct figures *figures = figures_create(run, NULL, &err);
    const struct listing listing = figures ? listing_of_figures(figures) : (struct listing){0};
    if (!figures || set_listing(entry, &listing, figures->program_names, figures->label) != 0)
        database_fail(database, err.text);
    figures_destroy(figures);
}

void catalog_refresh(const struct reader *reader, struct catalog_entry *entry, struct run *run)
{
    if (!entry->stale)
        return;
    struct stored_listing stored;
    if (part_totals_load_listing(reader, entry->id, &stored)) {
        if (set_listing(entry, &stored.listing, stored.programs, stored.label) != 0)
            database_fail(reader->database, "out of memory, or a stored text is not UTF-8");
        return;
    }
    struct run *loaded = run ? NULL : load_run(reader, entry->id, 0);
    if (run || loaded)
        refresh_from(reader->database, entry, run ? run : loaded);
    run_destroy(loaded);
}

/* sacct shows the components of a heterogeneous job as 1234+0 and 1234+1. A run may span them. */
static bool drop_component(char *typed)
{
    static const char digits[] = "0123456789";
    char *plus = typed + strspn(typed, digits);
    if (plus == typed || *plus != '+')
        return false;
    const char *rest = plus + 1 + strspn(plus + 1, digits);
    if (rest == plus + 1 || (*rest && *rest != '.'))
        return false;
    memmove(plus, rest, strlen(rest) + 1);
    return true;
}

bool catalog_select_job(struct database *database, char *typed, struct selection *selection)
{
    selection->job = typed;
    selection->job_key = JOB_BY_ANY_ID;
    struct selection probe = {.viewer = selection->viewer, .job = typed, .job_key = JOB_BY_ANY_ID};
    if (catalog_has_any(database, &probe) ||
        (drop_component(typed) && catalog_has_any(database, &probe)))
        return true;
    char *dot = strrchr(typed, '.');
    if (!dot || !dot[1])
        return false;
    *dot = '\0';
    probe.step = dot + 1;
    if (catalog_has_any(database, &probe)) {
        selection->step = dot + 1;
        return true;
    }
    *dot = '.';
    return false;
}

double catalog_reach_unix_s(struct database *database, enum thinned level)
{
    double reach_unix_s = NAN;
    for (enum thinned at = THINNED_NOT; at <= level; at++) {
        sqlite3_stmt *row = database_query(
            database, "SELECT started_unix_s FROM runs WHERE thinned = ?1 ORDER BY 1 LIMIT 1",
            VALUES(INTEGER(at)));
        if (database_next(database, row))
            reach_unix_s = fmin(reach_unix_s, sqlite3_column_double(row, 0));
    }
    return reach_unix_s;
}

int64_t catalog_runs_numbered(struct database *database, struct viewer viewer, const char *job)
{
    return database_integer(
        database, "SELECT sum(iif(?2, (uid = ?3) * own_runs, runs)) FROM jobs WHERE job = ?1",
        VALUES(TEXT(job), INTEGER(viewer.confined), INTEGER(viewer.uid)), 0);
}

int64_t catalog_runs_deleted(struct database *database)
{
    return database_integer(database, "SELECT deleted_runs FROM store", NULL, 0);
}

static int compare_entries(const void *left, const void *right, void *context)
{
    const struct order *order = context;
    const struct catalog_entry *a = left;
    const struct catalog_entry *b = right;
    const json_t *a_key = json_object_get(a->row, order->column);
    const json_t *b_key = json_object_get(b->row, order->column);
    if (json_is_null(a_key) != json_is_null(b_key))
        return json_is_null(a_key) ? 1 : -1;
    const double difference = json_number_value(a_key) - json_number_value(b_key);
    const bool ascends = difference != 0 ? difference < 0 : a->id < b->id;
    return ascends != order->descending ? -1 : 1;
}

void catalog_sort(struct catalog_entries *entries, const struct order *order)
{
    struct order context = *order;
    if (entries->count > 1)
        qsort_r(entries->items, entries->count, sizeof *entries->items, compare_entries, &context);
}

void catalog_cut(struct catalog_entries *entries, size_t count)
{
    while (entries->count > count)
        json_decref(entries->items[--entries->count].row);
}

json_t *catalog_to_json(const struct catalog_entries *entries)
{
    json_t *rows = json_array();
    for (size_t i = 0; i < entries->count; i++)
        if (json_array_append(rows, entries->items[i].row) != 0) {
            json_decref(rows);
            return NULL;
        }
    return rows;
}

void catalog_release(struct catalog_entries *entries)
{
    catalog_cut(entries, 0);
    free(entries->items);
    *entries = (struct catalog_entries){0};
}
