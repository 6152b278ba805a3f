#include "agentd/rank/openmp.h"

#include "agentd/segment/read.h"
#include "common/saturating.h"

/* A share of the window. The idle time can be wrong by as long as teams without slots have run. */
#define SLIGHT_UNSLOTTED_SHARE 0.01

static uint64_t work_ticks(const struct segment_openmp *copy, size_t slots, uint64_t window_ticks)
{
    uint64_t ticks = 0;
    for (size_t i = 0; i < slots; i++)
        ticks = saturating_sum(ticks, slot_read(copy->slots[i].work, window_ticks));
    return ticks;
}

void openmp_read(struct openmp_times *times, int segment_fd, const struct snapshot *snapshot,
                 const struct call_totals *totals, double ns_per_tick)
{
    const struct segment_openmp_outline outline = snapshot->openmp;
    const Wire__OpenmpGap gap = outline.gap < wire__openmp_gap__descriptor.n_values
                                    ? outline.gap
                                    : WIRE__OPENMP_GAP__GAP_NONE;
    if (!outline.threads || gap == WIRE__OPENMP_GAP__GAP_OTHER_TOOL ||
        gap == WIRE__OPENMP_GAP__GAP_TOOLS_DISABLED) {
        *times = (struct openmp_times){.gap = gap};
        return;
    }
    struct segment_openmp copy;
    const size_t slots = min_u64(outline.threads, SEGMENT_WORK_SLOTS);
    const size_t size = offsetof(struct segment_openmp, slots) + slots * sizeof *copy.slots;
    if (!segment_read(segment_fd, offsetof(struct segment, openmp), &copy, size))
        return;

    const uint64_t window = snapshot->clocks.window_ticks;
    const uint64_t mpi = saturating_scaled(snapshot->totals.mpi_ns, 1 / ns_per_tick);
    const uint64_t parallel_ns = min_u64(
        saturating_scaled(stopwatch_read(copy.parallel, window), ns_per_tick), totals->window_ns);
    const uint64_t serial_mpi_ns = saturating_between(
        saturating_scaled(stopwatch_read(copy.parallel_mpi, mpi), ns_per_tick), totals->mpi_ns);
    const bool has_several_teams =
        stopwatch_read(copy.unslotted, window) > saturating_scaled(window, SLIGHT_UNSLOTTED_SHARE);
    *times = (struct openmp_times){
        .threads = outline.threads,
        .gap = has_several_teams ? WIRE__OPENMP_GAP__GAP_SEVERAL_TEAMS : gap,
        .serial_ns = saturating_between(serial_mpi_ns, totals->window_ns - parallel_ns),
        .parallel_ns = parallel_ns,
        .idle_ns = saturating_between(
            saturating_scaled(work_ticks(&copy, slots, window), ns_per_tick), parallel_ns),
    };
}
