/* snapshot.h - one reading of a segment that its rank, or a forger, may be writing. */
#pragma once

#include "agentd/base/user_quota.h"
#include "agentd/segment/call_breakdown.h"
#include "agentd/segment/ledger.h"
#include "agentd/segment/regions.h"
#include "proto/segment.h"
#include "proto/ticks.h"

#include <stdbool.h>

struct snapshot_request {
    int segment_fd;
    struct user_quota *quota;
    enum ticks_source source;
    double ns_per_tick;
    double queued_per_run; /* how long it has lately waited for a core, for each second on one */
    uint32_t world_size;
    uint64_t end_ticks; /* when the rank ended, or TICKS_NEVER */
    struct segment_stop stop;
    struct segment_suspension_ledger *ledger; /* NULL unless it has ever been stopped */
    bool with_tables;
};

/* What a rank's threads' rows add up to. */
struct call_tables {
    struct sum_table functions;
    struct sum_table peers;
    struct rank_regions regions;
    struct call_breakdown cells;
};

size_t call_tables_bytes(const struct call_tables *calls);
void call_tables_clear(struct call_tables *calls);

struct snapshot {
    uint64_t at_ticks;
    uint64_t active_ticks; /* the latest sign of life in the segment */
    struct segment_status status;
    struct segment_openmp_outline openmp;
    struct segment_marks marks;
    struct segment_clocks clocks;    /* with any suspension in them, unlike the totals */
    uint64_t suspended_ticks;        /* of their window */
    uint64_t suspended_in_mpi_ticks; /* of those, in calls of the first thread */
    struct call_totals totals;
    bool aborts;                /* some thread has called MPI_Abort, which is then totals.in_call */
    union segment_site in_site; /* of totals.in_call */
    union segment_party in_party;
    struct call_tables calls; /* empty unless with_tables */
};

/* Returns -1, with empty tables, if the status would not hold still, memory ran out or the
 * quota is exceeded. */
int snapshot_take(struct snapshot *snapshot, const struct snapshot_request *request);
