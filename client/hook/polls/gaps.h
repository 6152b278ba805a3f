/* gaps.h - what the kernel says that a thread did between its polls.
 *
 * It is asked every millisecond, so that an answer is about the polls at hand, and after each long
 * gap while the thread is known to sleep. */
#pragma once

#include "client/hook/polls/polls.h"

/* All are cumulative. */
struct gap_reading {
    uint64_t at_ticks;
    uint64_t cpu_ticks;
    uint64_t system_ticks; /* of those. The kernel samples them at its own slow tick. */
    uint64_t others_cpu_ticks;
    uint64_t sleeps;
    uint64_t preemptions;
    uint64_t core_wait_ticks; /* as of the last preemption */
    uint64_t file_operations;
    uint64_t children_faults; /* it grows when the process has waited for a child */
};

struct gap_watch {
    struct gap_reading last;
    uint64_t syscall_ticks; /* the least that one has taken */
    uint64_t polls;         /* since the last reading, as is the next */
    uint64_t yielded_ticks;
    uint64_t unbroken_polls;
    uint64_t others_owed_ticks; /* of their work, not yet set against a sleep */
    uint64_t recent_cpu_ticks;  /* moving sums, over polls that were a system call or so apart */
    uint64_t recent_system_ticks;
    uint32_t alert; /* readings that are still to be taken early, since one found a sleep */
};

/* Each is of the time since the last reading. */
struct gap_causes {
    uint64_t lost_ticks;    /* kept from the CPU against its will */
    uint64_t slept_ticks;   /* between failed polls, with no work done for it by files or threads */
    uint64_t waking_ticks;  /* what those sleeps may have cost in CPU time */
    uint64_t calling_ticks; /* in system calls too brief to be work, such as a CPU clock's */
};

enum { GAPS_LONG_SYSCALLS = 64 };

/* For each timed poll that fails or follows a failure, before polls_settle. */
HOT bool gaps_are_due(struct gap_watch *watch, const struct polls *polls, uint64_t start_ticks,
                      uint64_t end_ticks)
{
    const uint32_t count = polls_untimed(polls) + 1;
    watch->polls += count;
    watch->unbroken_polls = polls->unbroken ? watch->unbroken_polls + count : 0;
    if (UNLIKELY(watch->alert) &&
        (!polls->unbroken ||
         start_ticks > polls->read_ticks + GAPS_LONG_SYSCALLS * watch->syscall_ticks))
        return true;
    return UNLIKELY(end_ticks > watch->last.at_ticks + timebase.ticks_per_ms) ||
           (count > 1 && polls_ran_long(polls, start_ticks));
}

/* Of the calling thread. Only the main one's sleep is waiting: a helper's holds up nothing. Nor is
 * that of a rank with a GPU, which may be at work for it. */
struct gap_causes gaps_read(struct gap_watch *watch, const struct polls *polls, bool counts_sleep);

/* The same, given the reading. */
struct gap_causes gaps_explain(struct gap_watch *watch, const struct polls *polls,
                               const struct gap_reading *now);
