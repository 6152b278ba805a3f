#include "agentd/part/windows.h"

#include "common/saturating.h"
#include "proto/idle_totals.h"

#define EDGE_MARGIN_NS (NS_PER_MS / 2)

struct windows windows_of(struct rank *const *ranks, size_t count)
{
    struct windows windows = {.is_idle = true};
    uint64_t opens_ns = UINT64_MAX, closes_ns = 0;
    for (size_t i = 0; i < count; i++) {
        const struct rank *rank = ranks[i];
        windows.is_open |= rank->window_is_open;
        windows.is_idle &=
            (!rank->window_is_open || rank->pause == WIRE__PAUSE__PAUSE_LASTING) &&
            rank_totals_are_idle(rank->state, rank->cap, rank->pause, rank->totals.window_ns);
        if (rank->totals.window_ns)
            windows.covered_until_ns = max_u64(windows.covered_until_ns, rank->covered_until_ns);
        windows.ended_windows += rank->totals.window_ns && !rank->window_is_open;
        if (rank->window_is_open)
            closes_ns = max_u64(closes_ns, rank->next_edge_ns);
        else
            opens_ns = min_u64(opens_ns, rank->next_edge_ns);
    }
    windows.next_edge_ns = saturating_sum(windows.is_open ? closes_ns : opens_ns, EDGE_MARGIN_NS);
    return windows;
}
