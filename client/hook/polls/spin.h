/* spin.h - tell a thread that spins on a poll from one that polls between pieces of work.
 *
 * Failed polls in an unbroken streak of over 1 ms, a third or more of it inside the calls, are MPI
 * time as a whole. A streak is judged a stretch at a time, so that work with polls in it and the
 * spin that follows are each seen for what they are. Once a thread spins, a stretch may run longer
 * before it is called work: losing the CPU between two polls looks like work for a while.
 *
 * A streak that ends in success within its first stretch may have had no representative poll
 * (polls.h), or an outlier. So it is judged as if each of its polls had taken a typical time. It is
 * also the usual shape of fine work with a poll in each step, so its gaps must hold next to
 * nothing. */
#pragma once

#include "client/preload/compiler.h"
#include "common/saturating.h"

#include <stdbool.h>
#include <stdint.h>

enum { SPIN_STRETCH_MS = 1, SPIN_LONGEST_STRETCH_MS = 100, SPIN_SPAN_PER_INSIDE = 3 };
enum { SPIN_FEWEST_POLLS = 4, SPIN_WHOLE_SHARE = 1 << 20 };

/* The polls of a streak. Of the timed, only those that failed. */
struct streak_polls {
    uint32_t timed;
    uint32_t untimed;
    uint64_t timed_ticks;
    uint64_t untimed_ticks; /* as far as it has been estimated */
    uint64_t least_ticks;
};

struct poll_streak {
    uint64_t began_ticks; /* 0 outside a streak */
    uint64_t start_ticks; /* of the stretch not yet judged */
    uint64_t inside_ticks;
    uint64_t excluded_ticks; /* in which the program could not have worked */
    uint64_t yielded_ticks;
    uint64_t clock_ticks; /* in which it may have read a clock, or else done very fine work */
    struct streak_polls polls;
    bool spinning;
};

HOT void spin_reset(struct poll_streak *streak)
{
    *streak = (struct poll_streak){0};
}

HOT void spin_note_failure(struct poll_streak *streak, uint64_t ticks)
{
    struct streak_polls *polls = &streak->polls;
    if (!polls->timed++ || ticks < polls->least_ticks)
        polls->least_ticks = ticks;
    polls->timed_ticks += ticks;
}

/* A mean that a few slow polls cannot carry off. */
HOT uint64_t spin_typical_ticks(const struct streak_polls *polls)
{
    const uint64_t mean = polls->timed_ticks / polls->timed, most = 2 * polls->least_ticks;
    return min_u64(mean, most);
}

HOT bool spin_fills(const struct poll_streak *streak, uint64_t inside_ticks, uint64_t span_ticks)
{
    return inside_ticks * SPIN_SPAN_PER_INSIDE + streak->excluded_ticks + streak->yielded_ticks >=
           span_ticks;
}

/* For a streak that may be a brief spin, up to the start of a poll: by what share of its length, in
 * parts of SPIN_WHOLE_SHARE, its gaps are shorter than those of an empty loop may be. One
 * streak's figure is rough. */
HOT bool spin_weigh_brief(const struct poll_streak *streak, uint64_t start_ticks,
                          uint64_t read_ticks, uint64_t ticks_per_ms, int64_t *emptiness)
{
    const struct streak_polls *polls = &streak->polls;
    const uint64_t span = start_ticks - streak->began_ticks;
    if (streak->spinning || span > SPIN_STRETCH_MS * ticks_per_ms || !polls->timed ||
        polls->timed + polls->untimed < SPIN_FEWEST_POLLS)
        return false;
    /* Only a timed poll has a reading of the clock in it. */
    const uint64_t each = spin_typical_ticks(polls), timed = polls->timed * each;
    const uint64_t inside = timed + (each > read_ticks ? polls->untimed * (each - read_ticks) : 0);
    const uint64_t length = span - (polls->timed_ticks - timed);
    if (!length || !spin_fills(streak, inside, length))
        return false;
    /* The allowances (allowances.h) are generous: two thirds of them is the real cost. */
    const uint64_t explained =
        inside + inside / 16 + streak->excluded_ticks * 2 / 3 + streak->yielded_ticks;
    *emptiness = explained < 2 * length
                     ? (int64_t)(explained * SPIN_WHOLE_SHARE / length) - SPIN_WHOLE_SHARE
                     : SPIN_WHOLE_SHARE;
    return true;
}

/* Takes a timed poll, and the time counted for it, which may stand for earlier polls too. Returns
 * the time between polls that has now proved to be waiting. */
HOT uint64_t spin_add_poll(struct poll_streak *streak, uint64_t start_ticks, uint64_t end_ticks,
                           uint64_t inside_ticks, bool failed, uint64_t ticks_per_ms)
{
    if (!streak->began_ticks)
        streak->began_ticks = streak->start_ticks = start_ticks;
    streak->inside_ticks += inside_ticks;

    uint64_t span = end_ticks - streak->start_ticks, waited = 0;
    if (UNLIKELY(span > SPIN_STRETCH_MS * ticks_per_ms || (!failed && streak->spinning))) {
        if (spin_fills(streak, streak->inside_ticks,
                       saturating_between(streak->clock_ticks, span))) {
            const uint64_t counted = streak->inside_ticks + streak->yielded_ticks;
            waited = saturating_between(counted, span);
            /* What an estimate overstated comes out of the next stretch. */
            streak->inside_ticks = counted + waited - span;
            streak->start_ticks = end_ticks;
            streak->excluded_ticks = streak->yielded_ticks = streak->clock_ticks = 0;
            streak->spinning = true;
        } else if (!streak->spinning ||
                   span > SPIN_LONGEST_STRETCH_MS * ticks_per_ms + streak->excluded_ticks) {
            spin_reset(streak);
        }
    }
    if (!failed)
        spin_reset(streak);
    return waited;
}
