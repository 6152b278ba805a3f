/* regions.h - a rank's regions, summed over its threads. */
#pragma once

#include "agentd/segment/totals.h"
#include "proto/segment.h"

struct region {
    uint32_t number;
    uint64_t entries;
    uint64_t paused_ns;
    struct call_totals totals;
    struct sum_table functions;
    struct sum_table peers;
};

/* The rows are in the segment's order, and sets of regions are as there. */
struct rank_regions {
    struct region *rows;
    size_t count;
    uint32_t lacking_calls;
    uint32_t lacking_peers;
    bool refused; /* the rank entered more than it has rows for */
};

/* These three return -1 when out of memory. */
int regions_list(struct rank_regions *regions, const struct segment_marks *marks,
                 const struct segment_clocks *clocks,
                 const uint64_t suspended_ticks[SEGMENT_REGIONS], double ns_per_tick);
int regions_add_function(struct rank_regions *regions, uint32_t set, uint32_t thread,
                         struct sum_row row);
int regions_add_peer(struct rank_regions *regions, uint32_t set, struct sum_row row);

/* After each thread's rows. */
void regions_merge(struct rank_regions *regions, const struct segment_activity *activity);

/* The region with the lowest number above `number`, or NULL. Those with nothing to show are passed
 * over, as are those that lack calls, whose time in MPI would pass for compute. */
const struct region *regions_above(const struct rank_regions *regions, uint32_t number);

/* Likewise, the one with this number. */
const struct region *regions_find(const struct rank_regions *regions, uint32_t number);

void regions_clear(struct rank_regions *regions);
