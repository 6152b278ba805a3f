/* sampler.h - the table of instants that a simulated rank's hook would have at its end. */
#pragma once

#include "proto/segment_instants.h"
#include "tests/bench/simulated/history.h"

/* A node's CLOCK_MONOTONIC. It is set to the age of the node's part. */
struct node_clock {
    uint64_t origin_ns; /* in true time */
    double rate;
};

static inline uint64_t node_clock_read(const struct node_clock *clock, uint64_t true_ns)
{
    return (uint64_t)((double)(true_ns - clock->origin_ns) * clock->rate);
}

void sampler_fill(struct segment_instants *table, const struct history *history, uint32_t rank,
                  const struct node_clock *clock);
