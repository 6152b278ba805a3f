#include "client/hook/counters/deltas.h"

#include "client/hook/segment/rows.h"
#include "common/clock.h"

/* A reading comes a moment after the edge that it is for. */
#define READING_LAG_NS (200 * NS_PER_US)
enum { LAG_SHARE = 100 };

static uint64_t excess(uint64_t value, uint64_t base)
{
    return value > base ? value - base : 0;
}

bool stretch_is_inside(uint64_t length_ns, uint64_t window_ns)
{
    const uint64_t outside_ns = excess(length_ns, window_ns);
    return outside_ns < window_ns &&
           (outside_ns <= READING_LAG_NS || outside_ns <= length_ns / LAG_SHARE);
}

/* Where in the interval the thread slept is unknown: it may have been in MPI as far as that has
 * room, or outside MPI likewise. */
uint64_t stretch_add_thread(struct segment_main_thread *sums, const struct thread_reading *from,
                            const struct thread_reading *to)
{
    const uint64_t length_ns = excess(to->at_ns, from->at_ns);
    const uint64_t window_ns = excess(to->window_ns, from->window_ns);
    const uint64_t cpu_ns = excess(to->cpu_ns, from->cpu_ns);
    const uint64_t core_wait_ns = excess(to->core_wait_ns, from->core_wait_ns);
    const uint64_t compute_ns = excess(window_ns, excess(to->mpi_ns, from->mpi_ns));
    /* Interrupts and hypervisors take time too, but without a switch it was not sleep. */
    const uint64_t slept_ns =
        to->sleeps == from->sleeps ? 0 : excess(length_ns, cpu_ns + core_wait_ns);
    TALLY_ADD(sums->blocked_ns, excess(slept_ns, excess(length_ns, compute_ns)));
    TALLY_ADD(sums->awake_ns, excess(compute_ns, slept_ns));
    if (stretch_is_inside(length_ns, window_ns)) {
        TALLY_ADD(sums->cpu_ns, cpu_ns);
        TALLY_ADD(sums->core_wait_ns, core_wait_ns);
        TALLY_ADD(sums->covered_ns, window_ns);
    }
    return slept_ns;
}

static uint64_t count_after(uint64_t sum, uint64_t from, uint64_t to)
{
    if (sum == SEGMENT_UNKNOWN_COUNT || from == SEGMENT_UNKNOWN_COUNT ||
        to == SEGMENT_UNKNOWN_COUNT)
        return SEGMENT_UNKNOWN_COUNT;
    return sum + excess(to, from);
}

void stretch_add_counts(struct segment_counts *sums, const struct segment_counts *from,
                        const struct segment_counts *to)
{
#define ADD_COUNT(name) TALLY_SET(sums->name, count_after(sums->name, from->name, to->name));
    COUNTERS_OF_KERNEL(ADD_COUNT)
}

void stretch_add_event(struct segment_event *sums, const struct segment_event *from,
                       const struct segment_event *to)
{
    TALLY_ADD(sums->count, excess(to->count, from->count));
    TALLY_ADD(sums->enabled_ns, excess(to->enabled_ns, from->enabled_ns));
    TALLY_ADD(sums->running_ns, excess(to->running_ns, from->running_ns));
}
