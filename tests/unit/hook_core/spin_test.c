#include "client/hook/polls/spin.h"

#include <criterion/criterion.h>

enum { MS = 1000 }; /* a tick is a microsecond */

struct thread {
    struct poll_streak streak;
    uint64_t now;
    uint64_t mpi_ticks;
};

static void poll_after(struct thread *thread, uint64_t gap, uint64_t inside, bool failed)
{
    uint64_t start = thread->now + gap;
    thread->now = start + inside;
    thread->mpi_ticks +=
        inside + spin_add_poll(&thread->streak, start, thread->now, inside, failed, MS);
}

static void fail_polls(struct thread *thread, int polls, uint64_t gap, uint64_t inside)
{
    while (polls--)
        poll_after(thread, gap, inside, true);
}

Test(spin, a_spin_is_mpi_time_as_a_whole)
{
    struct thread thread = {0};
    fail_polls(&thread, 1234, 6, 4);
    poll_after(&thread, 6, 4, false);
    cr_assert_eq(thread.mpi_ticks, 12350 - 6);
}

Test(spin, under_a_third_inside_is_work)
{
    struct thread thread = {0};
    fail_polls(&thread, 1000, 7, 3);
    cr_assert_eq(thread.mpi_ticks, 3000);
}

Test(spin, short_or_broken_streaks_add_nothing)
{
    struct thread thread = {0};
    for (int round = 0; round < 10; round++) {
        fail_polls(&thread, 90, 5, 5);
        poll_after(&thread, 5, 5, false);
        fail_polls(&thread, 90, 5, 5);
        spin_reset(&thread.streak);
    }
    cr_assert_eq(thread.mpi_ticks, 10UL * 181 * 5);
}

Test(spin, work_before_and_after_a_long_spin_stays_work)
{
    struct thread thread = {0};
    fail_polls(&thread, 100, 3000, 1);
    fail_polls(&thread, 1000000, 1, 9);
    fail_polls(&thread, 100, 3000, 1);
    cr_assert_float_eq((double)thread.mpi_ticks, 10000.0 * MS, 2 * MS);
}

Test(spin, a_spin_may_start_slowly_after_a_long_time_without_the_cpu)
{
    struct thread thread = {0};
    fail_polls(&thread, 500, 4, 6);
    thread.streak.excluded_ticks += 900UL * MS;
    fail_polls(&thread, 1, 903UL * MS, 6);
    fail_polls(&thread, 1000, 4, 6);
    poll_after(&thread, 4, 6, false);
    cr_assert_eq(thread.mpi_ticks, thread.now - 4);
}

Test(spin, time_without_the_cpu_does_not_end_a_spin_however_long)
{
    struct thread thread = {0};
    fail_polls(&thread, 500, 4, 6);
    thread.streak.excluded_ticks += 900UL * MS;
    fail_polls(&thread, 1, 900UL * MS, 6);
    poll_after(&thread, 4, 6, false);
    cr_assert_eq(thread.mpi_ticks, thread.now - 4);
}

Test(spin, a_spin_goes_on_through_a_loss_of_the_cpu)
{
    struct thread thread = {0};
    fail_polls(&thread, 500, 4, 6);
    fail_polls(&thread, 1, 4000, 0);
    fail_polls(&thread, 1000, 4, 6);
    poll_after(&thread, 4, 6, false);
    cr_assert_eq(thread.mpi_ticks, thread.now - 4);
}
