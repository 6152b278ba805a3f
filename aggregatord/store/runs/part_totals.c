#include "aggregatord/store/runs/part_totals.h"

#include "aggregatord/analysis/model/programs.h"
#include "common/text.h"
#include "common/units.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void part_totals_store_names(struct database *database, int64_t part_id, const Wire__Detail *detail)
{
    const Wire__Programs *programs = detail->programs;
    database_run(database,
                 "UPDATE parts SET node = ?2, label = ?3, program = ?4, appnum = ?5,"
                 " node_started_unix_s = ?6 WHERE id = ?1",
                 VALUES(INTEGER(part_id), TEXT(detail->launch->node), TEXT(detail->launch->label),
                        TEXT(programs->n_name == 1 ? programs_plain_name(programs, 0) : NULL),
                        INTEGER(*programs->name[0] ? -1 : (int64_t)programs->appnum[0]),
                        REAL((double)detail->launch->start_unix_ns / NS_PER_S)));
}

void part_totals_store(struct database *database, int64_t part_id, const Wire__Record *record)
{
    struct part_totals totals;
    const bool sound = part_totals_of(record, &totals);
    database_run(database,
                 "UPDATE parts SET (digested, state, cap, as_of_s, open_s, wall_s, mpi_s,"
                 " compute_s, most_compute_s, calls, other_thread_calls)"
                 " = (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) WHERE id = ?",
                 VALUES(INTEGER_IF(sound, totals.ranks), INTEGER(totals.state), INTEGER(totals.cap),
                        REAL(totals.as_of_s), REAL(totals.open_s), REAL(totals.wall_s),
                        REAL(totals.mpi_s), REAL(totals.compute_s), REAL(totals.most_compute_s),
                        INTEGER(totals.calls), INTEGER(totals.other_thread_calls),
                        INTEGER(part_id)));
}

/* What has been summed so far of a run's parts. */
struct gathered {
    struct part_totals *totals;
    uint64_t *nodes; /* hashes of their names; a collision only costs the short cut */
    size_t count;
    int64_t appnum;
};

enum { NODE, PROGRAM, LABEL, APPNUM, FIRST_OF_TOTALS };

static struct part_totals totals_in(sqlite3_stmt *row, int at)
{
    return (struct part_totals){
        .ranks = (uint32_t)sqlite3_column_int64(row, at),
        .state = (enum run_state)((uint32_t)sqlite3_column_int(row, at + 1) % RUN_STATE_COUNT),
        .cap = (uint32_t)sqlite3_column_int(row, at + 2),
        .as_of_s = sqlite3_column_double(row, at + 3),
        .open_s = sqlite3_column_double(row, at + 4),
        .wall_s = sqlite3_column_double(row, at + 5),
        .mpi_s = sqlite3_column_double(row, at + 6),
        .compute_s = sqlite3_column_double(row, at + 7),
        .most_compute_s = sqlite3_column_double(row, at + 8),
        .calls = (uint64_t)sqlite3_column_int64(row, at + 9),
        .other_thread_calls = (uint64_t)sqlite3_column_int64(row, at + 10)};
}

static bool gather(struct gathered *parts, sqlite3_stmt *row, struct stored_listing *stored)
{
    const char *node = (const char *)sqlite3_column_text(row, NODE);
    const char *program = (const char *)sqlite3_column_text(row, PROGRAM);
    const char *label = (const char *)sqlite3_column_text(row, LABEL);
    if (!node || !program || !label)
        return false;
    if (parts->count == 0) {
        snprintf(stored->programs, sizeof stored->programs, "%s", program);
        snprintf(stored->label, sizeof stored->label, "%s", label);
        parts->appnum = sqlite3_column_int64(row, APPNUM);
    }
    parts->nodes[parts->count] = text_hash(0, node);
    parts->totals[parts->count++] = totals_in(row, FIRST_OF_TOTALS);
    return strcmp(program, stored->programs) == 0 && strcmp(label, stored->label) == 0 &&
           parts->appnum == sqlite3_column_int64(row, APPNUM);
}

static int ascending(const void *left, const void *right)
{
    const uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static bool all_differ(uint64_t *values, size_t count)
{
    qsort(values, count, sizeof *values, ascending);
    for (size_t i = 1; i < count; i++)
        if (values[i] == values[i - 1])
            return false;
    return true;
}

bool part_totals_load_listing(const struct reader *reader, int64_t run_id,
                              struct stored_listing *stored)
{
    const size_t count =
        (size_t)database_integer(reader->database, "SELECT count(*) FROM parts WHERE run_id = ?1",
                                 VALUES(INTEGER(run_id)), 0);
    if (count == 0)
        return false;
    sqlite3_stmt *rows = database_query(
        reader->database,
        "SELECT node, program, label, appnum,"
        " ranks, iif(state = ?3 AND (" LOAD_PART_IS_SILENT "), ?4, state), cap, as_of_s,"
        " open_s, wall_s, mpi_s, compute_s, most_compute_s, calls, other_thread_calls"
        " FROM parts WHERE run_id = ?1 AND digested = ranks",
        VALUES(INTEGER(run_id), REAL(reader->silent_before_unix_s), INTEGER(RUN_RUNNING),
               INTEGER(RUN_LOST)));
    struct gathered parts = {.totals = calloc(count, sizeof *parts.totals),
                             .nodes = calloc(count, sizeof *parts.nodes)};
    bool alike = parts.totals && parts.nodes;
    while (alike && parts.count < count)
        alike = database_next(reader->database, rows) && gather(&parts, rows, stored);
    alike = alike && all_differ(parts.nodes, count);
    if (alike)
        stored->listing = listing_of_totals(parts.totals, count);
    free(parts.totals);
    free(parts.nodes);
    return alike;
}
