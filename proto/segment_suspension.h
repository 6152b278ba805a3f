/* segment_suspension.h - what it takes to leave out the time in which a rank was stopped.
 * A process cannot tell that it was stopped, so the hook only lists its latest long stretches. The
 * agent sees the stops, and takes from each stretch what fell into one. */
#pragma once

#include <stdint.h>

enum { SEGMENT_STRETCHES = 8, SEGMENT_SUSPENSIONS = 32, SEGMENT_SUSPENDED_ROWS = 64 };

struct segment_stretch {
    uint64_t from_ticks;
    uint64_t until_ticks;
    uint64_t counted_in; /* a call row of the thread; or a set of regions */
};

/* Those of SEGMENT_CHECK_MS or more. Number n is at n % SEGMENT_STRETCHES. */
struct segment_stretches {
    uint64_t count;
    struct segment_stretch latest[SEGMENT_STRETCHES];
};

/* A time in which the rank was stopped. Once there are too many, one stands for several. */
struct segment_suspension {
    uint64_t from_ticks;
    uint64_t until_ticks;
    uint64_t stopped_ticks;
};

/* Of a call row's time. */
struct segment_suspended_row {
    uint32_t thread;
    uint32_t row;
    uint64_t ticks;
};
