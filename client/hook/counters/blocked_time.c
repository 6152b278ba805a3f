#include "client/hook/counters/blocked_time.h"

#include "client/hook/base/procfs.h"
#include "client/hook/counters/deltas.h"
#include "client/hook/segment/window.h"
#include "common/saturating.h"

#include <sys/resource.h>

#define SHORTEST_INTERVAL_NS (500 * NS_PER_US)
#define NOTABLE_SLEEP_NS NS_PER_MS
#define FIRST_WATCH_NS NS_PER_S
#define WATCH_NS (60 * NS_PER_S)

/* A reading that takes longer than this was preempted, so no more is charged. */
#define LARGEST_CHARGE_NS (100 * NS_PER_US)
#define LONGEST_SAVING_NS NS_PER_S

enum { ALLOWANCE_SHARE = 500, ATTEMPTS = 3 };

static const struct stack_frame intercepting_frame;

static struct {
    struct segment_main_thread *sums;
    struct thread_reading last; /* at_ns is 0 until there is one */
    uint64_t tried_ns;
    uint64_t until_ns;    /* calls take the slow path until then */
    uint64_t paid_off_ns; /* when all that has been charged is paid for */
} blocked;

bool blocked_time_can_afford(uint64_t now)
{
    return __atomic_load_n(&blocked.paid_off_ns, __ATOMIC_RELAXED) <= timebase_ns(now);
}

void blocked_time_charge(uint64_t began_ticks)
{
    const uint64_t now_ns = timebase_ns(timebase_now());
    const uint64_t cost_ns = now_ns - timebase_ns(began_ticks);
    uint64_t paid_off_ns = __atomic_load_n(&blocked.paid_off_ns, __ATOMIC_RELAXED);
    if (paid_off_ns + LONGEST_SAVING_NS < now_ns)
        paid_off_ns = now_ns - LONGEST_SAVING_NS;
    paid_off_ns += ALLOWANCE_SHARE * min_u64(cost_ns, LARGEST_CHARGE_NS);
    __atomic_store_n(&blocked.paid_off_ns, paid_off_ns, __ATOMIC_RELAXED);
}

/* Returns whether the thread has left the CPU since `reading`, which it brings up to date. */
static bool has_switched(struct thread_reading *reading)
{
    struct rusage usage;
    if (getrusage(RUSAGE_THREAD, &usage) != 0)
        return true;
    const struct thread_reading before = *reading;
    reading->sleeps = (uint64_t)usage.ru_nvcsw;
    reading->preemptions = (uint64_t)usage.ru_nivcsw;
    return reading->sleeps != before.sleeps || reading->preemptions != before.preemptions;
}

/* A switch among the readings would be in some of them only, and pass for sleep in the next. */
static bool take_reading(const struct recorder *recorder, struct thread_reading *reading)
{
    *reading = blocked.last;
    bool switched = has_switched(reading) || !reading->at_ns;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        if (switched && !procfs_core_wait_ns(&reading->core_wait_ns))
            return false;
        reading->cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        const uint64_t now = timebase_now();
        switched = has_switched(reading);
        if (switched)
            continue;
        reading->at_ns = timebase_ns(now);
        reading->window_ns = timebase_ns(window_clocks(now).window_ticks);
        reading->mpi_ns = timebase_ns(recorder->activity->totals.ticks);
        return true;
    }
    return false;
}

COLD void blocked_time_read(const struct recorder *recorder)
{
    KEEP_THREAD_STATE;
    struct thread_reading reading;
    blocked.tried_ns = timebase_ns(timebase_now());
    if (!take_reading(recorder, &reading))
        return;
    if (!blocked.last.at_ns)
        blocked.until_ns = reading.at_ns + FIRST_WATCH_NS;
    else if (deltas_add_thread(blocked.sums, &blocked.last, &reading) >= NOTABLE_SLEEP_NS)
        blocked.until_ns = reading.at_ns + WATCH_NS;
    blocked.last = reading;
}

void blocked_time_start(struct segment_main_thread *sums, const struct recorder *recorder)
{
    blocked.sums = sums;
    blocked_time_read(recorder);
}

static void read_if_long(const struct recorder *recorder, uint64_t now)
{
    if (timebase_ns(now) >= blocked.tried_ns + SHORTEST_INTERVAL_NS)
        blocked_time_read(recorder);
}

void blocked_time_intercept(struct recorder *recorder)
{
    recorder_set_frame(recorder, &intercepting_frame);
}

void blocked_time_after_call(struct recorder *recorder, uint64_t end_ticks)
{
    read_if_long(recorder, end_ticks);
    blocked_time_charge(end_ticks);
    /* The next gap is worth its one reading in any case: it may well be the long one. */
    blocked_time_intercept(recorder);
    if (!recorder->outside && timebase_ns(end_ticks) < blocked.until_ns &&
        blocked_time_can_afford(end_ticks))
        recorder_set_due(recorder, 0);
}

bool blocked_time_intercepts(const struct recorder *recorder)
{
    return recorder->frame == &intercepting_frame;
}

void blocked_time_before_call(struct recorder *recorder, enum function_id function)
{
    const uint64_t now = timebase_now();
    recorder_set_frame(recorder, NULL);
    /* A sleep between two polls becomes MPI time only as the second ends. */
    if (!recorder->polls.unbroken || !function_has(function, TRAIT_POLL))
        read_if_long(recorder, now);
    blocked_time_charge(now);
}

void blocked_time_leave(struct recorder *recorder)
{
    if (blocked_time_intercepts(recorder))
        recorder_set_frame(recorder, NULL);
    if (!recorder->frame)
        blocked_time_read(recorder);
    blocked.last.at_ns = blocked.tried_ns = 0;
    recorder_set_due(recorder, 0);
}
