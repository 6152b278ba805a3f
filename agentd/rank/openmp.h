/* openmp.h - a rank's time in and outside OpenMP's parallel regions. */
#pragma once

#include "agentd/segment/snapshot.h"

#include <wire.pb-c.h>

/* One of the segment's stopwatches, which run on while the rank is stopped. */
struct openmp_watch {
    uint64_t read_ticks;
    uint64_t suspended_ticks; /* of its clock, at that reading */
    uint64_t left_out_ticks;
};

struct openmp_watches {
    struct openmp_watch parallel, parallel_mpi, work;
};

/* As a row of Openmp in wire.proto. */
struct openmp_times {
    uint32_t threads;
    Wire__OpenmpGap gap;
    uint64_t serial_ns;
    uint64_t parallel_ns;
    uint64_t idle_ns;
    struct openmp_watches watches;
};

/* As of the snapshot, and within the rank's `totals`. Reads nothing of a rank without regions, and
 * leaves the times as they were if the read fails. */
void openmp_read(struct openmp_times *times, int segment_fd, const struct snapshot *snapshot,
                 const struct call_totals *totals, double ns_per_tick);
