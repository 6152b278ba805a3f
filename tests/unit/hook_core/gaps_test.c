#include "client/hook/polls/gaps.h"

#include <criterion/criterion.h>

static const uint64_t US = 1000, MS = 1000000; /* a tick is a nanosecond */

static struct gap_watch watch;
static struct polls polls;

/* A poll has just failed, and the kernel was asked. */
static void fail_a_poll(void)
{
    timebase = (struct hook_timebase){.ticks_per_ms = MS};
    watch = (struct gap_watch){.last.at_ticks = 10 * MS, .syscall_ticks = 300};
    polls = (struct polls){.unbroken = true, .read_ticks = 10 * MS};
}

TestSuite(gaps, .init = fail_a_poll);

static struct gap_causes after(struct gap_reading growth)
{
    struct gap_reading now = watch.last;
    now.at_ticks += growth.at_ticks;
    now.cpu_ticks += growth.cpu_ticks;
    now.system_ticks += growth.system_ticks;
    now.others_cpu_ticks += growth.others_cpu_ticks;
    now.sleeps += growth.sleeps;
    now.core_wait_ticks += growth.core_wait_ticks;
    now.file_operations += growth.file_operations;
    now.children_faults += growth.children_faults;
    return gaps_explain(&watch, &polls, &now);
}

Test(gaps, time_off_the_cpu_is_sleep_only_with_a_voluntary_switch)
{
    struct gap_causes causes = after((struct gap_reading){.at_ticks = 5 * MS, .cpu_ticks = MS});
    cr_expect(causes.lost_ticks == 4 * MS && causes.slept_ticks == 0);
    causes = after((struct gap_reading){.at_ticks = 5 * MS, .cpu_ticks = MS, .sleeps = 1});
    cr_expect(causes.lost_ticks == 0 && causes.slept_ticks == 4 * MS);
}

Test(gaps, a_wait_for_storage_or_for_a_core_to_work_on_is_no_sleep)
{
    const struct gap_reading on_file = {.at_ticks = 5 * MS, .sleeps = 1, .file_operations = 8};
    const struct gap_reading held_up = {
        .at_ticks = 9 * MS, .cpu_ticks = 2 * MS, .sleeps = 1, .core_wait_ticks = 4 * MS};
    cr_expect_eq(after(on_file).slept_ticks, 0);
    cr_expect_eq(after(held_up).slept_ticks, 3 * MS);
}

Test(gaps, a_wait_for_a_child_is_no_sleep)
{
    const struct gap_reading on_child = {.at_ticks = 5 * MS, .sleeps = 1, .children_faults = 60};
    cr_expect_eq(after(on_child).slept_ticks, 0);
}

Test(gaps, sleep_beside_a_working_thread_is_no_waiting_though_its_time_comes_in_lumps)
{
    uint64_t slept = 0;
    for (int step = 0; step < 400; step++) {
        const struct gap_reading nap = {
            .at_ticks = MS, .sleeps = 1, .others_cpu_ticks = step % 4 ? 0 : 4 * MS};
        slept += after(nap).slept_ticks;
    }
    cr_expect_eq(slept, 0);
}

Test(gaps, one_stop_amid_work_with_polls_is_no_waiting_but_repeated_sleep_is)
{
    const struct gap_reading stop = {.at_ticks = 1000 * MS, .sleeps = 1};
    watch.unbroken_polls = 100;
    cr_expect_eq(after(stop).slept_ticks, 0);
    cr_expect_eq(after(stop).slept_ticks, 1000 * MS);
}

static uint64_t calling_after(uint64_t gap, uint64_t system_ticks)
{
    const struct gap_reading busy = {.at_ticks = MS, .cpu_ticks = MS, .system_ticks = system_ticks};
    uint64_t calling = 0;
    fail_a_poll();
    for (int reading = 0; reading < 100; reading++) {
        watch.unbroken_polls += watch.polls = MS / gap;
        calling = after(busy).calling_ticks;
    }
    return calling;
}

Test(gaps, only_brief_system_calls_are_no_work)
{
    cr_expect_eq(calling_after(500, 700 * US), MS);
    cr_expect_eq(calling_after(500, 0), 0);
    cr_expect_eq(calling_after(20 * US, 700 * US), 0);
}
