#include "agentd/segment/call_breakdown.h"

#include "common/array.h"
#include "common/saturating.h"

#include <stdlib.h>

/* At MOST_CELLS they are sorted by cost. Past the first number a cell then loses its key, and past
 * the second its regions too. */
enum {
    KEYED_CELLS = 8192,
    REGION_CELLS = KEYED_CELLS + 2 * SEGMENT_REGION_CALL_ROWS,
    MOST_CELLS = 2 * KEYED_CELLS,
};

enum { FIRST_CELLS = 32 };

static int append(struct call_breakdown *cells, struct call_cell cell)
{
    if (cells->used == cells->capacity) {
        if (!ARRAY_RESERVE(cells->rows, cells->capacity, FIRST_CELLS))
            return -1;
        cells->capacity = array_capacity(cells->capacity + FIRST_CELLS);
    }
    cells->rows[cells->used++] = cell;
    return 0;
}

static struct call_cell without_key(struct call_cell cell, bool keeps_regions)
{
    if (cell.key.late)
        cell.calls = cell.time_ns = 0;
    cell.key = (struct segment_call_key){.site.function = cell.key.site.function};
    cell.regions = keeps_regions ? cell.regions : 0;
    return cell;
}

static int merge(struct call_breakdown *cells, struct call_cell cell)
{
    const uint64_t rest = (uint64_t)cell.regions << 32 | (uint64_t)cell.key.communicator << 16 |
                          (uint64_t)cell.key.size << 8 | cell.key.late;
    const uint32_t row = key_index_of(&cells->index, cell.key.site.word, rest);
    if (row == KEY_INDEX_FAILED)
        return -1;
    if (row == cells->used)
        return append(cells, cell);
    struct call_cell *sum = &cells->rows[row];
    sum->calls = saturating_sum(sum->calls, cell.calls);
    sum->time_ns = saturating_sum(sum->time_ns, cell.time_ns);
    sum->bytes = saturating_sum(sum->bytes, cell.bytes);
    return 0;
}

static int merge_again(struct call_breakdown *cells, size_t keyed)
{
    const size_t count = cells->used;
    key_index_clear(&cells->index);
    cells->used = 0;
    for (size_t i = 0; i < count; i++) {
        const struct call_cell cell = cells->rows[i];
        if (merge(cells, i < keyed ? cell : without_key(cell, cells->used < REGION_CELLS)) != 0)
            return -1;
    }
    return 0;
}

static int costliest_first(const void *left, const void *right)
{
    return row_cost_order(call_cell_cost(left), call_cell_cost(right));
}

static int make_room(struct call_breakdown *cells)
{
    if (cells->used < MOST_CELLS)
        return 0;
    cells->lacks_keys = true;
    qsort(cells->rows, cells->used, sizeof *cells->rows, costliest_first);
    return merge_again(cells, KEYED_CELLS);
}

int call_breakdown_expect_repeats(struct call_breakdown *cells)
{
    if (cells->merges)
        return 0;
    cells->merges = true;
    return merge_again(cells, cells->used);
}

int call_breakdown_add(struct call_breakdown *cells, struct segment_call_key key, uint32_t regions,
                       const struct sum_row *row)
{
    const struct call_cell cell = {key, regions, min_u64(row->count, SATURATING_MAX), row->time_ns,
                                   saturating_sum(row->sent_bytes, row->received_bytes)};
    if (!cells->merges)
        return append(cells, cell);
    return make_room(cells) == 0 ? merge(cells, cell) : -1;
}

void call_breakdown_finish(struct call_breakdown *cells)
{
    key_index_clear(&cells->index);
}

void call_breakdown_clear(struct call_breakdown *cells)
{
    call_breakdown_finish(cells);
    free(cells->rows);
    *cells = (struct call_breakdown){0};
}
