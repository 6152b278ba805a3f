/* mpi_intervals.h - when a rank's threads were lately inside MPI, and when it was paused. */
#pragma once

#include "proto/segment.h"

#include <stddef.h>

struct mpi_intervals_source {
    int segment_fd;
    uint64_t (*instant_ns)(const void *context, uint64_t ticks);
    const void *context;
    uint64_t paused_since_ns; /* UINT64_MAX unless it is paused now */
};

/* How far each log has been dealt with. Zeroes are the start. */
struct mpi_intervals_cursor {
    uint64_t done[SAMPLING_LOGS];
};

struct mpi_intervals {
    struct segment_span *rows; /* by thread, then by time; none overlap */
    size_t count;
    uint64_t known_from_ns; /* pauses before this may be missing */
};

/* Reads the intervals from the cursor on, with the ones in progress. The cursor passes those that
 * ended by `now_ns`. False when out of memory. Free the rows in either case. */
bool mpi_intervals_read(struct mpi_intervals *intervals, struct mpi_intervals_cursor *cursor,
                        const struct mpi_intervals_source *source, uint64_t now_ns);

/* A `thread` of 0 asks whether the rank was paused. */
bool mpi_intervals_contain(const struct mpi_intervals *intervals, uint32_t thread, uint64_t at_ns);
