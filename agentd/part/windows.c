#include "agentd/part/windows.h"

#include "common/saturating.h"
#include "proto/idle_tick.h"

#define EDGE_MARGIN_NS (NS_PER_MS / 2)

struct outline outline_of(struct rank *const *ranks, size_t count)
{
    struct outline outline = {.is_idle = true};
    uint64_t opens_ns = UINT64_MAX, closes_ns = 0;
    for (size_t i = 0; i < count; i++) {
        const struct rank *rank = ranks[i];
        outline.is_open |= rank->window_is_open;
        outline.is_idle &=
            (!rank->window_is_open || rank->pause == WIRE__PAUSE__PAUSE_LASTING) &&
            idle_tick_suits(rank->state, rank->cap, rank->pause, rank->counts.window_ns);
        if (rank->counts.window_ns)
            outline.covered_until_ns = max_u64(outline.covered_until_ns, rank->covered_until_ns);
        outline.ended_windows += rank->counts.window_ns && !rank->window_is_open;
        if (rank->window_is_open)
            closes_ns = max_u64(closes_ns, rank->next_edge_ns);
        else
            opens_ns = min_u64(opens_ns, rank->next_edge_ns);
    }
    outline.next_edge_ns = saturating_sum(outline.is_open ? closes_ns : opens_ns, EDGE_MARGIN_NS);
    return outline;
}
