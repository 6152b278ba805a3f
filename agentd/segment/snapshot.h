/* snapshot.h - one reading of a segment that its rank, or a forger, may be writing. */
#pragma once

#include "agentd/base/user_quota.h"
#include "agentd/segment/call_breakdown.h"
#include "agentd/segment/regions.h"
#include "proto/segment.h"
#include "proto/ticks.h"

#include <stdbool.h>

struct snapshot_request {
    int segment_fd;
    struct user_quota *quota;
    enum ticks_source source;
    double ns_per_tick;
    uint32_t world_size;
    uint64_t end_ticks; /* when the rank ended, or TICKS_NEVER */
    struct segment_stop stop;
    bool with_tables;
};

struct snapshot {
    uint64_t at_ticks;
    uint64_t active_ticks; /* the latest sign of life in the segment */
    struct segment_status status;
    struct segment_openmp_outline openmp;
    struct segment_marks marks;
    struct segment_clocks clocks;
    struct call_totals totals;
    bool aborts;                /* some thread has called MPI_Abort, which is then totals.in_call */
    union segment_site in_site; /* of totals.in_call */
    union segment_party in_party;
    struct sum_table functions; /* from here on, the tables */
    struct sum_table peers;
    struct rank_regions regions;
    struct call_breakdown cells;
};

/* Returns -1, with empty tables, if the status would not hold still, memory ran out or the
 * quota is exceeded. */
int snapshot_take(struct snapshot *snapshot, const struct snapshot_request *request);

/* The memory that its tables take. */
size_t snapshot_table_bytes(const struct snapshot *snapshot);

void snapshot_clear_tables(struct snapshot *snapshot);
