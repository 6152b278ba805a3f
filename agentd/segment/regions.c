#include "agentd/segment/regions.h"

#include "common/saturating.h"
#include "proto/function.h"

#include <stdlib.h>

static bool is_in(uint32_t set, size_t row)
{
    return set >> row & 1;
}

int regions_list(struct rank_regions *regions, const struct segment_marks *marks,
                 const struct segment_clocks *clocks,
                 const uint64_t suspended_ticks[SEGMENT_REGIONS], double ns_per_tick)
{
    const size_t count = min_u64(marks->regions_used, SEGMENT_REGIONS);
    if (count == 0)
        return 0;
    regions->rows = calloc(count, sizeof *regions->rows);
    if (!regions->rows)
        return -1;
    regions->count = count;
    regions->refused = marks->refused_entries > 0;
    for (size_t i = 0; i < count; i++) {
        const struct segment_region *region = &marks->regions[i];
        const uint64_t window = saturating_between(
            suspended_ticks[i], stopwatch_read(region->window, clocks->window_ticks));
        const uint64_t paused = stopwatch_read(region->paused, clocks->paused_ticks);
        regions->rows[i] = (struct region){
            .number = (uint32_t)min_u64(region->number, INT32_MAX),
            .entries = min_u64(region->entries, SATURATING_MAX),
            .paused_ns = saturating_scaled(min_u64(paused, clocks->paused_ticks), ns_per_tick),
            .totals.window_ns =
                saturating_scaled(min_u64(window, clocks->window_ticks), ns_per_tick)};
    }
    return 0;
}

int regions_add_function(struct rank_regions *regions, uint32_t set, uint32_t thread,
                         struct sum_row row)
{
    for (size_t i = 0; i < regions->count; i++) {
        if (!is_in(set, i))
            continue;
        struct region *region = &regions->rows[i];
        call_totals_add(&region->totals, thread, &row);
        region->totals.mpi_ns = min_u64(region->totals.mpi_ns, region->totals.window_ns);
        if (sum_table_add(&region->functions, row) != 0)
            return -1;
    }
    return 0;
}

int regions_add_peer(struct rank_regions *regions, uint32_t set, struct sum_row row)
{
    for (size_t i = 0; i < regions->count; i++)
        if (is_in(set, i) && sum_table_add(&regions->rows[i].peers, row) != 0)
            return -1;
    return 0;
}

void regions_merge(struct rank_regions *regions, const struct segment_activity *activity)
{
    regions->lacking_calls |= activity->regions_lacking_calls;
    regions->lacking_peers |= activity->regions_lacking_peers;
    for (size_t i = 0; i < regions->count; i++) {
        sum_table_merge(&regions->rows[i].functions, FUNCTION_ID_LIMIT, FUNCTION_ID_LIMIT);
        sum_table_merge(&regions->rows[i].peers, SEGMENT_REGION_PEER_ROWS, SEGMENT_PEER_OTHER);
    }
}

const struct region *regions_above(const struct rank_regions *regions, uint32_t number)
{
    const struct region *next = NULL;
    for (size_t i = 0; i < regions->count; i++) {
        const struct region *region = &regions->rows[i];
        if (region->number > number && (!next || region->number < next->number) &&
            region->totals.window_ns > 0 && !is_in(regions->lacking_calls, i))
            next = region;
    }
    return next;
}

const struct region *regions_find(const struct rank_regions *regions, uint32_t number)
{
    const struct region *region = regions_above(regions, number - 1);
    return region && region->number == number ? region : NULL;
}

void regions_clear(struct rank_regions *regions)
{
    for (size_t i = 0; i < regions->count; i++) {
        sum_table_clear(&regions->rows[i].functions);
        sum_table_clear(&regions->rows[i].peers);
    }
    free(regions->rows);
    *regions = (struct rank_regions){0};
}
