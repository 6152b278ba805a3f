/* run_clock.h - a clock that reads the same in all ranks of a run, with no message.
 *
 * On one node that is CLOCK_MONOTONIC. Across nodes no clock can be trusted to microseconds, but
 * all ranks leave a small collective of the whole world at almost one moment. So at some of those,
 * the anchors, each rank sets the clock to the same arbitrary value. MPI_Init is the first. */
#pragma once

#include "proto/ticks.h"

#include <stdbool.h>

struct run_clock {
    struct clock_pair read; /* the rank's clock against CLOCK_MONOTONIC, lately */
    uint64_t ahead_ns;      /* of CLOCK_MONOTONIC; it wraps */
};

/* Keeps the clock true to CLOCK_MONOTONIC, whose rate a time daemon corrects. */
void run_clock_follow(struct run_clock *clock, uint64_t now_ticks);

/* `name` is the same in all ranks, and differs from one anchor to the next. */
void run_clock_anchor(struct run_clock *clock, uint64_t name, uint64_t ticks);

/* Whether the collective with this number is an anchor. They come 64 to each doubling. */
static inline bool run_clock_is_anchor(uint32_t number)
{
    return number && number >> __builtin_ctz(number) < 128;
}

uint64_t run_clock_ns(const struct run_clock *clock, uint64_t ticks);
uint64_t run_clock_ticks(const struct run_clock *clock, uint64_t ns);
