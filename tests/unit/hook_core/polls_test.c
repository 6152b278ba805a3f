#include "client/hook/polls/polls.h"

#include "client/hook/base/timebase.h"

#include <criterion/criterion.h>

enum { US = 1000, MS = 1000 * US, READ = 10 }; /* a tick is a nanosecond */
enum { ALLOWANCE = 17 }; /* that the recorder gives a C program's test of one request */

struct thread {
    struct polls polls;
    uint64_t now;
    uint64_t counted; /* what the hook takes for MPI time */
    uint64_t inside;  /* the truth */
    uint64_t calls;
    uint64_t timed;
    uint64_t lost; /* off the CPU since the last timed poll */
};

static void set_clock(void)
{
    timebase = (struct hook_timebase){
        .ticks_per_ms = MS, .read_ticks = READ, .cycles_ticks = TIMEBASE_CYCLES / 4};
}

TestSuite(polls, .init = set_clock);

static void poll_after(struct thread *thread, uint64_t gap, uint64_t inside, bool failed)
{
    const bool untimed = polls_skip_clock(&thread->polls);
    const uint64_t start = thread->now + gap;
    inside += untimed ? 0 : READ;
    thread->now = start + inside;
    thread->inside += inside;
    thread->calls++;
    thread->timed += !untimed;
    if (untimed && failed)
        return;
    if (untimed)
        polls_end_batch(&thread->polls);
    thread->polls.streak.excluded_ticks +=
        (polls_untimed(&thread->polls) + 1) * (uint64_t)ALLOWANCE;
    thread->counted += polls_settle(&thread->polls, untimed ? thread->now : start, thread->now,
                                    failed, thread->lost);
    thread->lost = 0;
}

static void fail_polls(struct thread *thread, int polls, uint64_t gap, uint64_t inside)
{
    while (polls--)
        poll_after(thread, gap, inside, true);
}

static void check_share(const struct thread *thread, uint64_t truth, double points)
{
    cr_assert_float_eq((double)thread->counted / (double)thread->now,
                       (double)truth / (double)thread->now, points / 100);
}

static uint32_t draw(uint32_t *seed, uint32_t below)
{
    *seed = *seed * 1664525 + 1013904223;
    return (*seed >> 8) % below;
}

Test(polls, few_quick_polls_are_timed_and_the_share_holds)
{
    struct thread thread = {0};
    fail_polls(&thread, 1000000, 150, 30);
    check_share(&thread, thread.inside, 0.05);
    cr_assert_lt(thread.timed, thread.calls / 25);
}

Test(polls, fewer_still_are_timed_in_a_tight_loop)
{
    struct thread thread = {0};
    for (int burst = 0; burst < 1000; burst++) {
        fail_polls(&thread, 2000, 25, 15);
        polls_break(&thread.polls, thread.now);
    }
    check_share(&thread, thread.inside, 0.05);
    cr_assert_lt(thread.timed, thread.calls / 150);
}

Test(polls, batches_are_short_again_once_a_tight_loop_slows)
{
    struct thread thread = {0};
    for (int phase = 0; phase < 20; phase++) {
        fail_polls(&thread, 200000, 25, 15);
        fail_polls(&thread, 30000, 350, 30);
    }
    cr_assert_lt(thread.timed, thread.calls / 25);
}

/* The phases are about as long as a run, and their mean pace is on either side of the tight one. */
Test(polls, phases_of_tight_and_loose_polling_each_get_their_due)
{
    for (uint32_t program = 1; program <= 10; program++) {
        uint32_t seed = program;
        struct thread thread = {0};
        const int tight = 50 + (int)draw(&seed, 400), loose = 20 + (int)draw(&seed, 150);
        while (thread.now < 1000UL * MS) {
            fail_polls(&thread, tight, 20, 10);
            fail_polls(&thread, loose, 150, 150);
            polls_break(&thread.polls, thread.now);
        }
        check_share(&thread, thread.inside, 1);
    }
}

Test(polls, interrupts_do_not_end_the_sampling)
{
    struct thread thread = {0};
    for (int tick = 1; tick <= 500; tick++) {
        fail_polls(&thread, 20000, 150, 30);
        fail_polls(&thread, 1, tick % 25 ? 30 * US : 300 * US, 30);
    }
    cr_assert_lt(thread.timed, thread.calls / 25);
}

Test(polls, losing_the_cpu_neither_ends_the_sampling_nor_moves_the_share)
{
    struct thread thread = {0};
    for (uint32_t slice = 0, seed = 1; slice < 3000; slice++) {
        fail_polls(&thread, 4000 + (int)draw(&seed, 1000), 150, 50);
        const bool inside = slice % 4 == 0; /* a quarter of the time is */
        thread.lost = 500UL * US;
        poll_after(&thread, 150 + (inside ? 0 : thread.lost), 50 + (inside ? thread.lost : 0),
                   true);
    }
    check_share(&thread, thread.inside, 1);
    cr_assert_lt(thread.timed, thread.calls / 25);
}

Test(polls, polls_far_apart_are_all_timed)
{
    struct thread thread = {0};
    fail_polls(&thread, 1000, 1000, 30);
    cr_assert_eq(thread.timed, thread.calls);
    cr_assert_eq(thread.counted, thread.inside);
}

Test(polls, a_sampled_spin_is_mpi_time_as_a_whole)
{
    struct thread thread = {0};
    fail_polls(&thread, 1000000, 10, 30);
    poll_after(&thread, 10, 30, false);
    cr_assert_eq(thread.counted, thread.now - 10);
}

Test(polls, a_spin_on_polls_that_cost_less_than_the_hook_is_still_one)
{
    struct thread thread = {0};
    fail_polls(&thread, 1000000, 8, 2);
    poll_after(&thread, 8, 2, false);
    check_share(&thread, thread.now, 0.01);
}

Test(polls, an_interrupted_timed_poll_does_not_stand_for_a_long_batch)
{
    struct thread work = {0};
    fail_polls(&work, 1000000, 80, 10);
    fail_polls(&work, (int)work.polls.untimed_left, 80, 10);
    poll_after(&work, 80, 90UL * US, true);
    fail_polls(&work, 1000, 80, 10);
    check_share(&work, work.inside, 0.1);
}

Test(polls, spins_of_under_a_millisecond_are_mpi_time_as_a_whole)
{
    for (int polls = 5; polls < 50000; polls *= 3) {
        struct thread thread = {0};
        uint64_t spun = 0;
        while (thread.now < 50UL * MS) {
            const uint64_t began = thread.now += 15UL * (uint64_t)polls;
            poll_after(&thread, 0, 7, true);
            fail_polls(&thread, polls, 8, 7);
            poll_after(&thread, 8, 7, false);
            spun += thread.now - began;
        }
        check_share(&thread, spun, 0.1);
    }
}

Test(polls, an_interrupted_sample_does_not_swell_brief_spins)
{
    struct thread thread = {0};
    uint64_t spun = 0;
    for (int round = 0; round < 2000; round++) {
        const uint64_t began = thread.now += 50UL * US;
        fail_polls(&thread, 2000, 8, 7);
        fail_polls(&thread, (int)thread.polls.untimed_left, 8, 7);
        poll_after(&thread, 8, round % 500 ? 7 : 20 * US, true);
        poll_after(&thread, 8, 7, false);
        spun += thread.now - began;
    }
    check_share(&thread, spun, 0.1);
}

Test(polls, losing_the_cpu_in_a_brief_spin_is_part_of_it)
{
    struct thread thread = {0};
    uint64_t spun = 0;
    for (int round = 0; round < 2000; round++) {
        const uint64_t began = thread.now += 50UL * US;
        fail_polls(&thread, 1000, 8, 7);
        thread.lost = round % 50 || !thread.polls.untimed_left ? 0 : 3UL * MS;
        poll_after(&thread, 8 + thread.lost, 7, true);
        fail_polls(&thread, 1000, 8, 7);
        poll_after(&thread, 8, 7, false);
        spun += thread.now - began;
    }
    check_share(&thread, spun, 0.1);
}

/* Over a third of it is inside the polls, as in HPCC's RandomAccess. */
Test(polls, fine_work_with_a_poll_in_each_step_is_no_brief_spin)
{
    struct thread thread = {0};
    for (uint32_t seed = 1; thread.now < 500UL * MS;) {
        for (int step = 0; step < 2000; step++)
            poll_after(&thread, 22, 5 + draw(&seed, 25), true);
        poll_after(&thread, 22, 200, false);
    }
    check_share(&thread, thread.inside, 1);
}

Test(polls, polls_in_the_work_before_a_brief_spin_keep_their_time)
{
    struct thread thread = {0};
    uint64_t truth = 0;
    while (thread.now < 100UL * MS) {
        const uint64_t inside = thread.inside;
        fail_polls(&thread, 20, 150, 30);
        polls_break(&thread.polls, thread.now);
        truth += thread.inside - inside;
        const uint64_t began = thread.now;
        fail_polls(&thread, 60, 0, 30);
        poll_after(&thread, 0, 30, false);
        truth += thread.now - began;
    }
    check_share(&thread, truth, 0.5);
}

Test(polls, one_slow_poll_makes_no_brief_spin_of_the_work_around_it)
{
    struct thread thread = {0};
    for (int round = 0; round < 100; round++) {
        poll_after(&thread, 10UL * US, 100UL * US, true);
        fail_polls(&thread, 10, 10UL * US, 30);
        poll_after(&thread, 10UL * US, 100UL * US, false);
    }
    cr_assert_eq(thread.counted, thread.inside);
}

Test(polls, a_slow_poll_at_any_fixed_step_gets_its_due)
{
    for (int step = 2; step <= 64; step *= 2) {
        struct thread thread = {0};
        for (int i = 0; i < 3000000; i++)
            poll_after(&thread, 250, i % step ? 20 : 20 + 20 * (uint64_t)step, true);
        check_share(&thread, thread.inside, 1);
    }
}

Test(polls, one_long_poll_after_a_large_posting_counts_once)
{
    for (int before = 1000; before < 1064; before++) {
        struct thread thread = {0};
        fail_polls(&thread, before, 150, 30);
        polls_break(&thread.polls, thread.now);
        polls_expect(&thread.polls, thread.now, 50000000);
        fail_polls(&thread, before, 150, 30);
        poll_after(&thread, 150, 20UL * MS, false);
        check_share(&thread, thread.inside, 1);
    }
}

/* Long polls and long work come unannounced, and other calls and successes cut the runs. */
Test(polls, the_share_holds_in_random_programs)
{
    for (uint32_t program = 1; program <= 20; program++) {
        uint32_t seed = program;
        struct thread thread = {0};
        const uint64_t gap = 150 + draw(&seed, 200), longest = 100 * US + draw(&seed, 500 * US);
        const uint32_t rarity = 100 << draw(&seed, 8), streak = 2 << draw(&seed, 10);
        for (int i = 0; i < 1000000; i++) {
            const uint64_t work = draw(&seed, rarity) ? gap : longest;
            if (draw(&seed, rarity))
                poll_after(&thread, work, 10 + draw(&seed, 50), draw(&seed, streak));
            else
                poll_after(&thread, work, longest, false);
            if (!draw(&seed, streak))
                polls_break(&thread.polls, thread.now);
        }
        check_share(&thread, thread.inside, 1);
    }
}

Test(polls, a_yield_between_polls_counts_once_in_a_streak_of_any_length)
{
    static const int lengths[] = {1, 3, 20, 100000};
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++) {
        struct thread thread = {.now = MS};
        uint64_t work = MS;
        for (int polls = 0; polls < 200000; polls += lengths[i], work += US) {
            for (int n = 0; n < lengths[i]; n++) {
                poll_after(&thread, n ? 0 : US, 30, true);
                polls_note_yield(&thread.polls, 600);
                thread.now += 600;
            }
            poll_after(&thread, 0, 30, false);
        }
        check_share(&thread, thread.now - work, 2);
    }
}
