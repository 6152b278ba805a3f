#include "client/hook/counters/deltas.h"

#include "client/hook/segment/rows.h"
#include "common/clock.h"
#include "common/saturating.h"

/* A reading comes a moment after the edge that it is for. */
#define READING_LAG_NS (200 * NS_PER_US)
enum { LAG_SHARE = 100 };

bool deltas_count_in_window(uint64_t length_ns, uint64_t window_ns)
{
    const uint64_t outside_ns = saturating_between(window_ns, length_ns);
    return outside_ns < window_ns &&
           (outside_ns <= READING_LAG_NS || outside_ns <= length_ns / LAG_SHARE);
}

/* Where in the interval the thread slept is unknown: it may have been in MPI as far as that has
 * room, or outside MPI likewise. */
uint64_t deltas_add_thread(struct segment_main_thread *sums, const struct thread_reading *from,
                           const struct thread_reading *to)
{
    const uint64_t length_ns = saturating_between(from->at_ns, to->at_ns);
    const uint64_t window_ns = saturating_between(from->window_ns, to->window_ns);
    const uint64_t cpu_ns = saturating_between(from->cpu_ns, to->cpu_ns);
    const uint64_t core_wait_ns = saturating_between(from->core_wait_ns, to->core_wait_ns);
    const uint64_t compute_ns =
        saturating_between(saturating_between(from->mpi_ns, to->mpi_ns), window_ns);
    /* Interrupts and hypervisors take time too, but without a switch it was not sleep. */
    const uint64_t slept_ns =
        to->sleeps == from->sleeps ? 0 : saturating_between(cpu_ns + core_wait_ns, length_ns);
    SEGMENT_ADD(sums->blocked_ns,
                saturating_between(saturating_between(compute_ns, length_ns), slept_ns));
    SEGMENT_ADD(sums->awake_ns, saturating_between(slept_ns, compute_ns));
    if (deltas_count_in_window(length_ns, window_ns)) {
        SEGMENT_ADD(sums->cpu_ns, cpu_ns);
        SEGMENT_ADD(sums->core_wait_ns, core_wait_ns);
        SEGMENT_ADD(sums->covered_ns, window_ns);
    }
    return slept_ns;
}

static uint64_t count_after(uint64_t sum, uint64_t from, uint64_t to)
{
    if (sum == SEGMENT_UNKNOWN_COUNT || from == SEGMENT_UNKNOWN_COUNT ||
        to == SEGMENT_UNKNOWN_COUNT)
        return SEGMENT_UNKNOWN_COUNT;
    return sum + saturating_between(from, to);
}

void deltas_add_counts(struct segment_counts *sums, const struct segment_counts *from,
                       const struct segment_counts *to)
{
#define ADD_COUNT(name) SEGMENT_SET(sums->name, count_after(sums->name, from->name, to->name));
    COUNTERS_OF_KERNEL(ADD_COUNT)
}

void deltas_add_event(struct segment_event *sums, const struct segment_event *from,
                      const struct segment_event *to)
{
    SEGMENT_ADD(sums->count, saturating_between(from->count, to->count));
    SEGMENT_ADD(sums->enabled_ns, saturating_between(from->enabled_ns, to->enabled_ns));
    SEGMENT_ADD(sums->running_ns, saturating_between(from->running_ns, to->running_ns));
}
