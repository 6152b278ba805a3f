/* deltas.h - what the time between two readings of the kernel's counts adds to a rank's. */
#pragma once

#include "proto/segment_counters.h"

#include <stdbool.h>

/* Of the main thread, outside any call. All are cumulative. */
struct thread_reading {
    uint64_t at_ns;
    uint64_t window_ns;
    uint64_t mpi_ns; /* inside the window */
    uint64_t cpu_ns;
    uint64_t core_wait_ns;
    uint64_t sleeps;
    uint64_t preemptions;
};

/* A count cannot be split at an edge of the window, so an interval counts whole or not at all. */
bool deltas_count_in_window(uint64_t length_ns, uint64_t window_ns);

/* Returns how long the thread slept, in MPI or outside it. */
uint64_t deltas_add_thread(struct segment_main_thread *sums, const struct thread_reading *from,
                           const struct thread_reading *to);

/* A count that is unknown at either end is unknown for good. */
void deltas_add_counts(struct segment_counts *sums, const struct segment_counts *from,
                       const struct segment_counts *to);

void deltas_add_event(struct segment_event *sums, const struct segment_event *from,
                      const struct segment_event *to);
