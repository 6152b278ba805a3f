#include "agentd/record/tables.h"

#include "agentd/segment/read.h"
#include "common/saturating.h"

#include <stdlib.h>

/* Each table, and the extent from which a detail that is too large leaves it out. They are filled
 * in this order, so that one may add to a message of an earlier one. */
#define TABLES(X)                             \
    X(functions_table, RECORD_EXTENTS)        \
    X(peers_table, RECORD_EXTENTS)            \
    X(counters_table, RECORD_NO_COUNTERS)     \
    X(regions_table, RECORD_EXTENTS)          \
    X(instants_table, RECORD_NO_INSTANTS)     \
    X(breakdowns_table, RECORD_NO_BREAKDOWNS) \
    X(standstill_table, RECORD_NO_PATHS)      \
    X(paths_table, RECORD_NO_PATHS)           \
    X(sampling_table, RECORD_EXTENTS)         \
    X(samples_table, RECORD_NO_BREAKDOWNS)

#define DECLARE(table, dropped_at) extern const struct detail_table table;
TABLES(DECLARE)

#define ROW(table, dropped_at) {&(table), dropped_at},
static const struct {
    const struct detail_table *table;
    enum record_extent dropped_at;
} tables[] = {TABLES(ROW)};

enum { TABLE_COUNT = sizeof tables / sizeof *tables };
_Static_assert((int)TABLE_COUNT <= RANK_TABLE_COPIES, "a rank has room for a copy of each");

#define COSTLIEST(rows) "only the costliest " rows " have rows, and the rest are summed"

/* An extent's rows are cut down to `least_rows` before the next extent drops a kind of table. */
static const struct {
    size_t least_rows;
    const char *left_out;
    const char *cut_rows;
} extents[] = {
    [RECORD_WHOLE] = {64, "", COSTLIEST("call sites, sizes, communicators, hotspots and peers")},
    [RECORD_NO_PATHS] = {16, "call paths are left out",
                         COSTLIEST("call sites, sizes, communicators, hotspots and peers")},
    [RECORD_NO_INSTANTS] = {2, "wait and transfer are not known",
                            COSTLIEST("call sites, sizes, communicators, hotspots and peers")},
    [RECORD_REST_BY_CLASS] = {1, "wait and transfer are not known",
                              COSTLIEST("call sites, sizes, communicators, hotspots and peers")},
    [RECORD_NO_BREAKDOWNS] = {0,
                              "call sites, sizes, communicators and hotspots are left out, and "
                              "wait and transfer are not known",
                              COSTLIEST("peers")},
    [RECORD_NO_COUNTERS] = {0, "all tables but the functions and regions are left out",
                            COSTLIEST("functions")},
    [RECORD_TOTALS] = {0, "all but the totals is left out",
                       "only the longest regions stay, if any"},
};

size_t tables_least_rows(enum record_extent extent)
{
    return extents[extent].least_rows;
}

struct error tables_notice(const struct record_cut *cut, const char *limit)
{
    const char *left_out = extents[cut->extent].left_out, *rows = extents[cut->extent].cut_rows;
    struct error notice;
    if (cut->limits_rows && rows)
        error_describe(&notice, "To fit %s, %s%s%s.", limit, left_out, *left_out ? "; " : "", rows);
    else
        error_describe(&notice, "To fit %s, %s.", limit, left_out);
    return notice;
}

struct table_copy tables_copy_segment(const struct rank *rank, size_t offset, size_t bytes)
{
    void *data = malloc(bytes);
    if (data && segment_read(rank->segment_fd, offset, data, bytes))
        return (struct table_copy){data, bytes};
    free(data);
    return (struct table_copy){0};
}

void tables_read(struct rank *rank)
{
    for (size_t i = 0; i < TABLE_COUNT; i++) {
        const struct detail_table *table = tables[i].table;
        const struct table_copy copy = table->read ? table->read(rank) : (struct table_copy){0};
        if (copy.data) {
            free(rank->copies[i].data);
            rank->copies[i] = copy;
        }
    }
}

const void *tables_copy_for(const struct detail_table *table, const struct record_draft *draft,
                            size_t member)
{
    size_t row = 0;
    while (tables[row].table != table)
        row++;
    return draft->source->ranks[member]->copies[row].data;
}

void tables_fill(struct record_draft *draft)
{
    const struct record_cut *cut = &draft->source->cut;
    for (draft->table = 0; draft->table < TABLE_COUNT && !draft->pool.lacks_memory; draft->table++)
        if (cut->extent < tables[draft->table].dropped_at)
            tables[draft->table].table->fill(draft);
    draft->longest_rows = min_u64(draft->longest_rows, record_most_rows(cut));
}
