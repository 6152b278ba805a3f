/* rank_clock.h - lengths of time on the clock that a rank counts in. */
#pragma once

#include "agentd/rank/rank.h"
#include "common/saturating.h"

static inline enum ticks_source rank_ticks_source(const struct rank *rank)
{
    return (enum ticks_source)rank->identity.claimed.ticks_source;
}

static inline uint64_t rank_ns_between(const struct rank *rank, uint64_t from_ticks,
                                       uint64_t to_ticks)
{
    return saturating_scaled(saturating_between(from_ticks, to_ticks),
                             timebase_ns_per_tick(rank->timebase, rank_ticks_source(rank)));
}

static inline uint64_t rank_ticks_after(const struct rank *rank, uint64_t ticks, uint64_t ns)
{
    return saturating_sum(
        ticks,
        saturating_scaled(ns, 1 / timebase_ns_per_tick(rank->timebase, rank_ticks_source(rank))));
}
