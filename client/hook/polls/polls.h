/* polls.h - the time of one thread's tests and probes.
 *
 * Reading the clock twice costs as much as a poll that finds nothing. So when such polls come in
 * quick succession, a batch of random length goes untimed. The poll after it is timed, and is the
 * batch's representative: its time is taken for each of them. The danger is a long poll among the
 * untimed, which cannot be told from long work between two. So every poll is timed once a large
 * message has been posted, and whenever the batches that took too long come to more than a
 * hundredth of the time. */
#pragma once

#include "client/hook/base/timebase.h"
#include "client/hook/polls/spin.h"

enum { POLLS_LARGE_BYTES = 64 * 1024 };

/* What the hook's steps take, in readings of the clock, if an untimed poll needs all its look-ups,
 * or also has its requests found to be null or inactive. */
enum { POLLS_LONG_WAY_READINGS = 1, POLLS_IDLE_READINGS = 4 };

struct polls {
    uint32_t untimed_left; /* of those granted at the last reading of the clock */
    uint32_t granted;
    bool unbroken;      /* the last call was a poll that failed */
    bool extrapolating; /* the poll after the granted ones is the representative */
    uint32_t batch_left;
    uint32_t unestimated; /* untimed polls that have had no representative yet */
    uint64_t random;
    uint64_t read_ticks; /* the end of the last timed poll */
    uint64_t exact_until_ticks;
    uint64_t recent_ticks; /* a moving sum of the time from one timed poll to the next */
    uint64_t recent_inside_ticks;
    uint64_t paced_ticks;           /* when `tight` was last judged */
    uint32_t paced;                 /* untimed polls since then */
    bool tight;                     /* they come so fast that batches are longer */
    uint64_t overstated_ticks;      /* in brief spins; it comes out of the next ones */
    int64_t emptiness;              /* a moving sum of spin_weigh_brief */
    uint64_t uncounted_yield_ticks; /* the next timed poll has them, spin or not */
    struct poll_streak streak;
};

/* Before a poll. If it goes untimed and fails, that is all there is to do. */
HOT bool polls_skip_clock(struct polls *polls)
{
    if (!UNLIKELY((int32_t)--polls->untimed_left < 0))
        return true;
    polls->untimed_left = 0;
    return false;
}

/* Since the clock was last read. */
HOT uint32_t polls_untimed(const struct polls *polls)
{
    return polls->granted - polls->untimed_left;
}

/* An untimed poll found something, so the clock was read after it. Its start is its end. */
HOT void polls_end_batch(struct polls *polls)
{
    polls->extrapolating = false;
}

/* The hook's own steps, in readings of the clock, are not the program's work. */
HOT void polls_exclude(struct polls *polls, uint64_t readings)
{
    polls->streak.excluded_ticks += readings * timebase.read_ticks;
}

/* While it is unbroken. */
HOT uint64_t polls_streak_start(const struct polls *polls)
{
    return polls->streak.began_ticks ? polls->streak.began_ticks : polls->read_ticks;
}

/* After a failed poll. */
void polls_note_yield(struct polls *polls, uint64_t ticks);

/* Before polls_settle, for a sleep since the last timed poll: returns the time to count for it.
 * The thread spins if it was awake for no longer than its polls and `waking_ticks` explain. */
uint64_t polls_note_sleep(struct polls *polls, uint64_t start_ticks, uint64_t slept_ticks,
                          uint64_t waking_ticks);

/* Whether the untimed polls since the clock was last read have taken suspiciously long. */
bool polls_ran_long(const struct polls *polls, uint64_t now);

/* After a poll whose end was read: returns the time to count for it. `lost_ticks` is how long the
 * thread is known to have been kept from the CPU since the last such poll. */
uint64_t polls_settle(struct polls *polls, uint64_t start_ticks, uint64_t end_ticks, bool failed,
                      uint64_t lost_ticks);

/* Something other than a poll began at this moment, which is 0 if unknown. */
void polls_break(struct polls *polls, uint64_t ticks);

/* The next edge of the window. An untimed poll cannot tell on which side of it it falls. */
void polls_approach(struct polls *polls, uint64_t ticks, uint64_t edge_ticks);

/* A poll may come to move these bytes, which are POLLS_LARGE_BYTES or more. */
void polls_expect(struct polls *polls, uint64_t ticks, uint64_t bytes);
