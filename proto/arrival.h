/* arrival.h - what the hook, the agent and the analysis agree on about sampled arrivals.
 * A meeting is one message, or one instance of a collective. docs/reference/methods.md has the
 * method. */
#pragma once

#include <stdint.h>

enum arrival_flag {
    ARRIVAL_GIVES = 1, /* no member that takes can return before this one has come */
    ARRIVAL_TAKES = 2,
    ARRIVAL_COLLECTIVE = 4,
    ARRIVAL_PARTIAL = 8,    /* its call may also have waited for something that has no row */
    ARRIVAL_SAME_CALL = 16, /* as the row before */
    ARRIVAL_AWAY = 32,      /* mostly outside MPI, from the post to the call that completed it */
    ARRIVAL_FLAG_LIMIT = 64,
};

/* A rarity of r is a chance of 2^(-r / ARRIVAL_RARITY_STEPS). */
enum { ARRIVAL_RARITY_STEPS = 16, ARRIVAL_RARITY_LIMIT = 64 * ARRIVAL_RARITY_STEPS };

enum { ARRIVALS_MOST = 512 };

/* How many a rank keeps. A summary matches those of all ranks, so large worlds keep few. */
static inline uint32_t arrivals_allowed(uint32_t world_size)
{
    return world_size <= 8       ? ARRIVALS_MOST
           : world_size <= 64    ? 256
           : world_size <= 1024  ? 128
           : world_size <= 8192  ? 64
           : world_size <= 32768 ? 24
                                 : 8;
}
