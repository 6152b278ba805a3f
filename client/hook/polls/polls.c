#include "client/hook/polls/polls.h"

#include "common/scale.h"

enum {
    BATCH_LEAST = 48,
    BATCH_SPREAD = 64,
    REMEMBERED_BATCHES = 64,
    REMEMBERED_STREAKS = 32,
    QUICK_CYCLES = 1600, /* from one poll to the next */
    TIGHT_CYCLES = 400,
    TIGHT_BATCH_FACTOR = 3,
    PACE_POLLS = 32768,
    LONG_NS = 100000, /* for a batch or a poll. A virtual machine's interrupts take up to half. */
    TIME_PER_HIDDEN = 100,
    CREDIT_MS = 300, /* of time with no long batch, which offsets a later one */
    EXACT_LIMIT_MS = 10000,
    COPY_CYCLES_PER_BYTE = 4, /* a slow copy, into fresh pages */
    YIELD_READINGS = 8,       /* our own steps around one, and the return from the kernel */
};

/* All polls are timed until so much has passed, since `from`, that the hidden time is negligible.
 */
static void time_every_poll(struct polls *polls, uint64_t from, uint64_t hidden_ticks)
{
    const uint64_t limit = EXACT_LIMIT_MS * timebase.ticks_per_ms;
    const uint64_t until =
        from + (hidden_ticks < limit / TIME_PER_HIDDEN ? hidden_ticks * TIME_PER_HIDDEN : limit);
    if (until > polls->exact_until_ticks)
        polls->exact_until_ticks = until;
}

static COLD void note_long_batch(struct polls *polls, uint64_t now)
{
    const uint64_t credit = CREDIT_MS * timebase.ticks_per_ms;
    const uint64_t paid = polls->exact_until_ticks;
    polls->tight = false;
    time_every_poll(polls, paid + credit < now ? now - credit : paid, now - polls->read_ticks);
}

bool polls_ran_long(const struct polls *polls, uint64_t now)
{
    return polls_untimed(polls) && now > polls->read_ticks + timebase_ticks(LONG_NS);
}

static bool was_brief_spin(struct polls *polls, uint64_t start_ticks)
{
    int64_t emptiness;
    if (!spin_weigh_brief(&polls->streak, start_ticks, timebase.read_ticks, timebase.ticks_per_ms,
                          &emptiness))
        return false;
    polls->emptiness += emptiness - polls->emptiness / REMEMBERED_STREAKS;
    return polls->emptiness >= 0;
}

/* Time off the CPU hides no long poll. It fell inside the polls as often as any other time does,
 * so their share of it is returned. A spin has all of it already. */
static COLD uint64_t exclude_lost_time(struct polls *polls, uint64_t now, uint64_t lost_ticks)
{
    const uint64_t span = now - polls->read_ticks, lost = min_u64(lost_ticks, span);
    struct poll_streak *streak = &polls->streak;
    polls->read_ticks += lost;
    if (was_brief_spin(polls, now - lost)) {
        streak->spinning = true;
        streak->excluded_ticks += lost;
    }
    if (streak->spinning || !polls->recent_ticks)
        return 0;
    const uint64_t inside = scale_amount(lost, polls->recent_inside_ticks, polls->recent_ticks);
    return min_u64(inside, lost);
}

static void remember_batch(struct polls *polls, uint64_t span_ticks, uint64_t inside_ticks)
{
    polls->recent_ticks += span_ticks - polls->recent_ticks / REMEMBERED_BATCHES;
    polls->recent_inside_ticks += inside_ticks - polls->recent_inside_ticks / REMEMBERED_BATCHES;
}

static void close_grant(struct polls *polls, uint64_t now)
{
    const uint32_t untimed = polls_untimed(polls);
    if (polls_ran_long(polls, now))
        note_long_batch(polls, now);
    polls->granted = polls->untimed_left = 0;
    polls->extrapolating = false;
    polls->batch_left -= untimed;
    polls->unestimated += untimed;
}

/* Decides whether the loop is tight. Seldom, or a loop's phases would bias which polls are
 * timed. */
static void judge_pace(struct polls *polls, uint64_t now)
{
    polls->paced += polls->unestimated;
    if (polls->paced < PACE_POLLS)
        return;
    polls->tight =
        now - polls->paced_ticks < timebase_cycles((uint64_t)polls->paced * TIGHT_CYCLES);
    polls->paced_ticks = now;
    polls->paced = 0;
}

static uint64_t batch_factor(const struct polls *polls)
{
    return polls->tight ? TIGHT_BATCH_FACTOR : 1;
}

/* A fixed length could fall in step with the program's loop, or the library's. */
static uint32_t draw_batch(struct polls *polls)
{
    polls->random = polls->random * UINT64_C(6364136223846793005) + 1;
    const uint64_t length = ((uint64_t)BATCH_LEAST << 32) + (polls->random >> 32) * BATCH_SPREAD;
    return (uint32_t)(length * batch_factor(polls) >> 32);
}

/* The other unestimated polls are left from earlier streaks. */
static uint32_t unestimated_in_streak(const struct polls *polls)
{
    const uint32_t untimed = polls->streak.polls.untimed;
    return untimed < polls->unestimated ? untimed : polls->unestimated;
}

/* Returns what has yet to be counted of it, up to the poll that ends it. */
static uint64_t end_brief_spin(struct polls *polls, uint64_t start_ticks)
{
    struct poll_streak *streak = &polls->streak;
    const uint64_t span = start_ticks - streak->began_ticks;
    const uint64_t counted = streak->polls.timed_ticks + streak->polls.untimed_ticks +
                             streak->yielded_ticks + polls->overstated_ticks;
    polls->overstated_ticks = saturating_between(span, counted);
    polls->paced += unestimated_in_streak(polls);
    polls->unestimated -= unestimated_in_streak(polls);
    spin_reset(streak);
    return saturating_between(counted, span);
}

/* The untimed polls did not pay for the reading of the clock that lies within the timed one. */
static uint64_t extrapolate_batch(struct polls *polls, uint64_t timed_ticks)
{
    const uint64_t each = saturating_between(timebase.read_ticks, timed_ticks);
    const uint64_t ticks = polls->unestimated * each;
    polls->streak.polls.untimed_ticks += unestimated_in_streak(polls) * each;
    judge_pace(polls, polls->read_ticks);
    polls->unestimated = 0;
    polls->batch_left = draw_batch(polls);
    return ticks;
}

uint64_t polls_settle(struct polls *polls, uint64_t start_ticks, uint64_t end_ticks, bool failed,
                      uint64_t lost_ticks)
{
    const bool representative = polls->extrapolating;
    const uint32_t untimed = polls_untimed(polls);
    struct poll_streak *streak = &polls->streak;
    /* Our own steps, reckoned in readings of the clock, may well outweigh a poll. */
    polls_exclude(polls, untimed + 2);
    streak->polls.untimed += streak->began_ticks ? untimed : 0;
    const uint64_t lost_inside = lost_ticks && polls_ran_long(polls, start_ticks)
                                     ? exclude_lost_time(polls, start_ticks, lost_ticks)
                                     : 0;
    if (representative || polls->granted)
        close_grant(polls, start_ticks);
    uint64_t ticks = end_ticks - start_ticks, waited = 0;
    if (failed)
        spin_note_failure(streak, ticks);
    else if (was_brief_spin(polls, start_ticks))
        waited = end_brief_spin(polls, start_ticks);
    if (representative && ticks * batch_factor(polls) < timebase_ticks(LONG_NS))
        ticks += extrapolate_batch(polls, ticks);
    const uint64_t yielded = polls->uncounted_yield_ticks;
    polls->uncounted_yield_ticks = 0;
    if (end_ticks - polls->read_ticks < timebase_ticks(LONG_NS))
        remember_batch(polls, end_ticks - polls->read_ticks, ticks + yielded);
    ticks += lost_inside;

    if (failed && polls->unbroken && end_ticks >= polls->exact_until_ticks &&
        end_ticks - polls->read_ticks < (untimed + 1) * timebase_cycles(QUICK_CYCLES)) {
        polls->extrapolating = true;
        polls->granted = polls->untimed_left = polls->batch_left;
    }
    polls->unbroken = failed;
    polls->read_ticks = end_ticks;
    return ticks + waited + yielded +
           spin_add_poll(streak, start_ticks, end_ticks, ticks, failed, timebase.ticks_per_ms);
}

/* A stretch that was judged to be work leaves no streak, though the polls still fail. */
static struct poll_streak *resume_streak(struct polls *polls)
{
    struct poll_streak *streak = &polls->streak;
    if (!streak->began_ticks)
        streak->began_ticks = streak->start_ticks = polls->read_ticks;
    return streak;
}

void polls_note_yield(struct polls *polls, uint64_t ticks)
{
    resume_streak(polls)->yielded_ticks += ticks;
    polls->uncounted_yield_ticks += ticks;
    polls_exclude(polls, YIELD_READINGS);
}

COLD uint64_t polls_note_sleep(struct polls *polls, uint64_t start_ticks, uint64_t slept_ticks,
                               uint64_t waking_ticks)
{
    const uint64_t gap = saturating_between(polls->read_ticks, start_ticks);
    const uint64_t slept = min_u64(slept_ticks, gap), waking = min_u64(waking_ticks, slept);
    const bool spins = gap - slept <= waking + polls_untimed(polls) * timebase_cycles(QUICK_CYCLES);
    if (!polls->streak.spinning)
        spin_reset(&polls->streak);
    if (!spins && !polls->streak.spinning)
        return slept;
    /* The sleep is counted at once, so it is cut out of the stretch. */
    struct poll_streak *streak = resume_streak(polls);
    streak->start_ticks += slept;
    streak->excluded_ticks += min_u64(2 * (gap - slept), waking);
    streak->spinning = true;
    return slept;
}

void polls_break(struct polls *polls, uint64_t ticks)
{
    close_grant(polls, ticks);
    polls->unbroken = false;
    polls->uncounted_yield_ticks = 0;
    spin_reset(&polls->streak);
}

void polls_approach(struct polls *polls, uint64_t ticks, uint64_t edge_ticks)
{
    if (edge_ticks - ticks < EXACT_LIMIT_MS * timebase.ticks_per_ms &&
        edge_ticks > polls->exact_until_ticks)
        polls->exact_until_ticks = edge_ticks;
}

void polls_expect(struct polls *polls, uint64_t ticks, uint64_t bytes)
{
    time_every_poll(polls, ticks,
                    timebase_cycles(min_u64(bytes, UINT32_MAX) * COPY_CYCLES_PER_BYTE));
}
