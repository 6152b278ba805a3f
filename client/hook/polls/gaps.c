#include "client/hook/polls/gaps.h"

#include "client/hook/base/procfs.h"

#include <sys/resource.h>

enum {
    ALERT_READINGS = 3,
    WAKING_SYSCALLS = 256, /* a sleep leaves the caches cold */
    BRIEF_SYSCALLS = 4,
    REMEMBERED_READINGS = 32,
    KERNEL_TICK_MS = 10, /* at most. The CPU time of threads that are running is that stale. */
};

#define GROWTH(field) saturating_between(last->field, now->field)

static uint64_t slept_idle(struct gap_watch *watch, const struct polls *polls,
                           const struct gap_reading *last, const struct gap_reading *now,
                           uint64_t off_ticks)
{
    const uint64_t owed = watch->others_owed_ticks + GROWTH(others_cpu_ticks);
    watch->others_owed_ticks =
        min_u64(saturating_between(off_ticks, owed), KERNEL_TICK_MS * timebase.ticks_per_ms);
    const uint64_t before_streak = saturating_between(last->at_ticks, polls_streak_start(polls));
    return GROWTH(file_operations) || GROWTH(children_faults)
               ? 0
               : saturating_between(owed + before_streak, off_ticks);
}

/* A loop that spends a third of its time in system calls that brief does nothing else. */
static uint64_t brief_calls(struct gap_watch *watch, const struct gap_reading *last,
                            const struct gap_reading *now)
{
    const uint64_t cpu = GROWTH(cpu_ticks);
    if (watch->polls > watch->unbroken_polls ||
        cpu > watch->polls * BRIEF_SYSCALLS * watch->syscall_ticks)
        return 0;
    watch->recent_cpu_ticks += cpu - watch->recent_cpu_ticks / REMEMBERED_READINGS;
    watch->recent_system_ticks +=
        GROWTH(system_ticks) - watch->recent_system_ticks / REMEMBERED_READINGS;
    const uint64_t remembered =
        max_u64(watch->recent_cpu_ticks, REMEMBERED_READINGS * timebase.ticks_per_ms);
    return watch->recent_system_ticks * SPIN_SPAN_PER_INSIDE >= remembered ? cpu : 0;
}

struct gap_causes gaps_explain(struct gap_watch *watch, const struct polls *polls,
                               const struct gap_reading *now)
{
    const struct gap_reading *last = &watch->last;
    const uint64_t off = saturating_between(GROWTH(cpu_ticks), GROWTH(at_ticks));
    /* One sleep amid work with polls in it may as well be a SIGSTOP. */
    const bool expected =
        watch->alert || polls->streak.spinning || watch->unbroken_polls <= SPIN_FEWEST_POLLS;
    struct gap_causes causes = {0};
    watch->alert -= watch->alert > 0;
    if (!polls->unbroken) {
        watch->others_owed_ticks = 0;
    } else if (GROWTH(sleeps)) {
        causes.waking_ticks = GROWTH(sleeps) * WAKING_SYSCALLS * watch->syscall_ticks;
        /* A wait for a core belongs to the work, if there was any. */
        const uint64_t held_up = GROWTH(cpu_ticks) > causes.waking_ticks && !polls->streak.spinning
                                     ? GROWTH(core_wait_ticks)
                                     : 0;
        const uint64_t slept =
            slept_idle(watch, polls, last, now, saturating_between(held_up, off));
        if (off > GAPS_LONG_SYSCALLS * watch->syscall_ticks)
            watch->alert = ALERT_READINGS;
        causes.slept_ticks = expected ? slept : 0;
    } else {
        const uint64_t since = polls->streak.spinning
                                   ? polls->streak.began_ticks
                                   : polls->read_ticks - 2 * timebase.ticks_per_ms;
        if (last->at_ticks >= since)
            causes.lost_ticks = saturating_between(watch->yielded_ticks, off);
        causes.calling_ticks = watch->yielded_ticks ? 0 : brief_calls(watch, last, now);
    }
    watch->last = *now;
    watch->polls = watch->yielded_ticks = 0;
    return causes;
}

static uint64_t ticks_of(uint64_t ns)
{
    return timebase_after(0, ns);
}

COLD struct gap_causes gaps_read(struct gap_watch *watch, const struct polls *polls,
                                 bool counts_sleep)
{
    KEEP_THREAD_STATE;
    struct rusage usage;
    const uint64_t began_ticks = timebase_now();
    if (getrusage(RUSAGE_THREAD, &usage) != 0) {
        *watch = (struct gap_watch){.last.at_ticks = began_ticks};
        return (struct gap_causes){0};
    }
    const uint64_t at_ticks = timebase_now();
    if (!watch->syscall_ticks || at_ticks - began_ticks < watch->syscall_ticks)
        watch->syscall_ticks = at_ticks - began_ticks;
    const uint64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    const uint64_t all_ns = counts_sleep ? clock_ns(CLOCK_PROCESS_CPUTIME_ID) : 0;
    struct gap_reading now = {
        .at_ticks = at_ticks,
        .cpu_ticks = ticks_of(cpu_ns),
        .system_ticks = ticks_of((uint64_t)usage.ru_stime.tv_sec * NS_PER_S +
                                 (uint64_t)usage.ru_stime.tv_usec * NS_PER_US),
        .others_cpu_ticks = ticks_of(saturating_between(cpu_ns, all_ns)),
        .sleeps = (uint64_t)usage.ru_nvcsw,
        .preemptions = (uint64_t)usage.ru_nivcsw,
        .core_wait_ticks = watch->last.core_wait_ticks,
        .file_operations = (uint64_t)(usage.ru_inblock + usage.ru_oublock + usage.ru_majflt)};
    struct rusage children;
    now.children_faults = counts_sleep && now.sleeps != watch->last.sleeps &&
                                  getrusage(RUSAGE_CHILDREN, &children) == 0
                              ? (uint64_t)children.ru_minflt
                              : watch->last.children_faults;
    uint64_t core_wait_ns;
    if (counts_sleep && watch->alert && now.preemptions != watch->last.preemptions &&
        procfs_core_wait_ns(&core_wait_ns))
        now.core_wait_ticks = ticks_of(core_wait_ns);
    struct gap_causes causes = gaps_explain(watch, polls, &now);
    if (!counts_sleep)
        causes.slept_ticks = watch->alert = 0;
    return causes;
}
