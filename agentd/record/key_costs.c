#include "agentd/record/key_costs.h"

#include "common/saturating.h"

#include <stdlib.h>

struct key {
    struct row_cost cost;
    uint32_t rows;
    uint32_t member;  /* the last that had it, counted from 1 */
    uint32_t regions; /* in which that one had it */
    bool is_cut;
};

struct key_costs {
    size_t first[AXES];
    struct key keys[];
};

static void add_cell(struct key *key, const struct call_cell *cell, uint32_t member, bool is_repeat)
{
    if (key->member != member + 1) {
        key->member = member + 1;
        key->regions = 0;
        key->rows++;
    }
    if (cell->regions & ~key->regions)
        key->rows += (uint32_t)__builtin_popcount(cell->regions & ~key->regions);
    key->regions |= cell->regions;
    key->cost.time_ns = saturating_sum(key->cost.time_ns, is_repeat ? 0 : cell->time_ns);
    key->cost.bytes = saturating_sum(key->cost.bytes, cell->bytes);
    key->cost.calls = saturating_sum(key->cost.calls, is_repeat ? 0 : cell->calls);
}

static int costliest_first(const void *left, const void *right)
{
    const struct key *a = *(struct key *const *)left, *b = *(struct key *const *)right;
    const int order = row_cost_order(a->cost, b->cost);
    return order ? order : (a > b) - (a < b);
}

static int cut_cheapest(struct key *keys, size_t count, size_t most_rows)
{
    struct key **by_cost = (struct key **)calloc(count, sizeof(struct key *));
    if (!by_cost)
        return -1;
    for (size_t i = 0; i < count; i++)
        by_cost[i] = &keys[i];
    qsort((void *)by_cost, count, sizeof(struct key *), costliest_first);
    for (size_t i = 0, rows = 0; i < count; i++) {
        rows += by_cost[i]->rows;
        by_cost[i]->is_cut = rows > most_rows;
    }
    free((void *)by_cost);
    return 0;
}

struct key_costs *key_costs_create(const struct record_source *source, const struct cell_keys *keys,
                                   const size_t key_counts[AXES], size_t most_rows,
                                   size_t *all_rows)
{
    const size_t count =
        key_counts[AXIS_SITE] + key_counts[AXIS_SIZE] + key_counts[AXIS_COMMUNICATOR];
    struct key_costs *costs = calloc(1, sizeof *costs + count * sizeof(struct key));
    if (!costs)
        return NULL;
    for (enum axis axis = 1; axis < AXES; axis++)
        costs->first[axis] = costs->first[axis - 1] + key_counts[axis - 1];
    for (uint32_t member = 0; member < source->rank_count; member++) {
        const struct call_breakdown *cells = &source->ranks[member]->calls.cells;
        for (size_t i = 0; i < cells->used; i++, keys++)
            for (enum axis axis = 0; axis < AXES; axis++)
                add_cell(&costs->keys[costs->first[axis] + keys->rows[axis]], &cells->rows[i],
                         member, cells->rows[i].key.late && axis != AXIS_SIZE);
    }
    *all_rows = 0;
    for (size_t i = 0; i < count; i++)
        *all_rows += costs->keys[i].rows;
    if (*all_rows <= most_rows || cut_cheapest(costs->keys, count, most_rows) == 0)
        return costs;
    free(costs);
    return NULL;
}

bool key_costs_keep(const struct key_costs *costs, enum axis axis, uint32_t key)
{
    return !costs->keys[costs->first[axis] + key].is_cut;
}
