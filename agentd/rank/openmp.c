#include "agentd/rank/openmp.h"

#include "agentd/segment/read.h"
#include "common/saturating.h"

/* A share of the window. The idle time can be wrong by as long as teams without slots have run. */
#define SLIGHT_UNSLOTTED_SHARE 0.01

/* The ends of a stop are estimates. */
#define WHOLE_STOP_SHARE 0.9

static uint64_t work_ticks(const struct segment_openmp *copy, size_t slots, uint64_t window_ticks)
{
    uint64_t ticks = 0;
    for (size_t i = 0; i < slots; i++)
        ticks = saturating_sum(ticks, slot_read(copy->slots[i].work, window_ticks));
    return ticks;
}

/* A stop since the last reading lies in a stopwatch if that has run for as long. Returns the share
 * of its growth that is left. */
static double leave_out(struct openmp_watch *watch, uint64_t read_ticks, uint64_t suspended_ticks)
{
    const uint64_t grown = saturating_between(watch->read_ticks, read_ticks);
    const uint64_t stopped = saturating_between(watch->suspended_ticks, suspended_ticks);
    const uint64_t inside =
        grown >= saturating_scaled(stopped, WHOLE_STOP_SHARE) ? min_u64(grown, stopped) : 0;
    watch->left_out_ticks = saturating_sum(watch->left_out_ticks, inside);
    watch->read_ticks = read_ticks;
    watch->suspended_ticks = suspended_ticks;
    return inside ? saturating_share(0, grown - inside, grown) : 1;
}

static uint64_t ns_of(struct openmp_watch watch, double ns_per_tick)
{
    return saturating_scaled(saturating_between(watch.left_out_ticks, watch.read_ticks),
                             ns_per_tick);
}

static void follow_watches(struct openmp_watches *watches, const struct segment_openmp *copy,
                           size_t slots, const struct snapshot *snapshot, double ns_per_tick)
{
    const uint64_t window = snapshot->clocks.window_ticks;
    const uint64_t mpi = saturating_sum(saturating_scaled(snapshot->totals.mpi_ns, 1 / ns_per_tick),
                                        snapshot->suspended_in_mpi_ticks);
    const double kept = leave_out(&watches->parallel, stopwatch_read(copy->parallel, window),
                                  snapshot->suspended_ticks);
    leave_out(&watches->parallel_mpi, stopwatch_read(copy->parallel_mpi, mpi),
              snapshot->suspended_in_mpi_ticks);
    struct openmp_watch *work = &watches->work;
    const uint64_t worked = work_ticks(copy, slots, window);
    work->left_out_ticks =
        saturating_sum(work->left_out_ticks,
                       saturating_scaled(saturating_between(work->read_ticks, worked), 1 - kept));
    work->read_ticks = worked;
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
        *times = (struct openmp_times){
            .gap = gap,
            .watches.parallel.suspended_ticks = snapshot->suspended_ticks,
            .watches.parallel_mpi.suspended_ticks = snapshot->suspended_in_mpi_ticks};
        return;
    }
    struct segment_openmp copy;
    const size_t slots = min_u64(outline.threads, SEGMENT_WORK_SLOTS);
    const size_t size = offsetof(struct segment_openmp, slots) + slots * sizeof *copy.slots;
    if (!segment_read(segment_fd, offsetof(struct segment, openmp), &copy, size))
        return;

    const uint64_t window = snapshot->clocks.window_ticks;
    struct openmp_watches watches = times->watches;
    follow_watches(&watches, &copy, slots, snapshot, ns_per_tick);
    const uint64_t parallel_ns = min_u64(ns_of(watches.parallel, ns_per_tick), totals->window_ns);
    const uint64_t serial_mpi_ns =
        saturating_between(ns_of(watches.parallel_mpi, ns_per_tick), totals->mpi_ns);
    const bool has_several_teams =
        stopwatch_read(copy.unslotted, window) > saturating_scaled(window, SLIGHT_UNSLOTTED_SHARE);
    *times = (struct openmp_times){
        .threads = outline.threads,
        .gap = has_several_teams ? WIRE__OPENMP_GAP__GAP_SEVERAL_TEAMS : gap,
        .serial_ns = saturating_between(serial_mpi_ns, totals->window_ns - parallel_ns),
        .parallel_ns = parallel_ns,
        .idle_ns = saturating_between(ns_of(watches.work, ns_per_tick), parallel_ns),
        .watches = watches,
    };
}
