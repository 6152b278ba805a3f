/* budget.h - how many bytes a rank's trace may take. Each rank has an equal share of the run's. */
#pragma once

#include "agentd/rank/rank.h"
#include "common/saturating.h"

/* Records can be spaced out to fit half of their cap, and still last as long. So a trace takes at
 * most half of what they have left, beyond this reserve for the last of them. */
enum { TRACE_RECORDS_RESERVE_BYTES = 32 * 1000 };

static inline uint64_t trace_budget_left(const struct rank *rank)
{
    const uint32_t ranks = rank->identity.ranks_expected;
    uint64_t bytes =
        rank->identity.claimed.asked.max_bytes ? SATURATING_MAX : TRACE_DEFAULT_BYTES / ranks;
    if (rank->caps.max_bytes) {
        const uint64_t taken = saturating_sum(rank->spent_bytes, TRACE_RECORDS_RESERVE_BYTES);
        bytes = min_u64(bytes, saturating_between(taken, rank->caps.max_bytes / ranks) / 2);
    }
    return saturating_between(rank->trace.spent_bytes, bytes);
}
