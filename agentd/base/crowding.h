/* crowding.h - how a part with many ranks or large tables eases its schedule, to spare the CPU. */
#pragma once

#include "common/saturating.h"
#include "common/units.h"

#include <stddef.h>

/* A cell takes under half a microsecond to read and send, so this is 0.015% of a core. */
#define CROWDING_NS_PER_CELL (3 * NS_PER_MS)
#define CROWDING_LONGEST_GAP_NS (300 * NS_PER_S)
#define CROWDING_AGE_NS (30 * NS_PER_S)

enum { CROWDING_RANKS = 64, CROWDING_STEPS = 4 };

/* The least gap after a detail. Tables are never older than half of the run. */
static inline uint64_t crowding_detail_gap_ns(uint64_t age_ns, size_t cells)
{
    return min_u64(min_u64(cells * CROWDING_NS_PER_CELL, CROWDING_LONGEST_GAP_NS), age_ns);
}

/* The first point from this one on that a part takes. A crowded one takes only some of the grid's,
 * the same on every node. */
static inline uint64_t crowding_point_ns(uint64_t age_ns, uint64_t step_ns, size_t ranks)
{
    if (ranks <= CROWDING_RANKS || age_ns <= CROWDING_AGE_NS)
        return age_ns;
    const uint64_t stride_ns = CROWDING_STEPS * step_ns;
    return (age_ns + stride_ns - 1) / stride_ns * stride_ns;
}
