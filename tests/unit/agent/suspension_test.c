#include "agentd/rank/suspension.h"

#include <criterion/criterion.h>

/* A tick is a millisecond here. */
static struct suspension_watch watch;

static void forget(void)
{
    suspension_clear(&watch);
}

TestSuite(suspension, .fini = forget);

static void see(uint64_t at, uint64_t ready, bool is_stopped, uint64_t unwatched)
{
    suspension_follow(&watch, (struct sighting){.at_ticks = at,
                                                .ready_ticks = ready,
                                                .unwatched_ticks = unwatched,
                                                .shortest_ticks = 300,
                                                .is_stopped = is_stopped});
}

static void expect_only_stop(uint64_t from, uint64_t until)
{
    cr_expect_eq(ledger_stopped_ticks(watch.ledger, 0, TICKS_NEVER), until - from);
    cr_expect_eq(ledger_stopped_ticks(watch.ledger, from, until), until - from);
}

Test(suspension, a_busy_ranks_running_time_places_both_ends)
{
    see(1000, 1000, false, 0);
    see(2000, 1230, true, 0);
    see(3000, 1230, true, 0);
    cr_expect_eq(suspension_lasting_ticks(&watch), 1770);
    see(4000, 1830, false, 0);
    expect_only_stop(1230, 3400);
}

Test(suspension, an_agent_that_was_stopped_too_goes_by_what_the_rank_did_meanwhile)
{
    see(1000, 1000, false, 0);
    see(1540, 1040, false, 440);
    see(3000, 2500, false, 1360); /* alone, this time */
    expect_only_stop(1040, 1540);
}

Test(suspension, neither_a_sleep_nor_a_moments_stop_is_one)
{
    see(1000, 1000, false, 0);
    see(9000, 1000, false, 0);
    see(9100, 1000, true, 0);
    see(9150, 1020, false, 0);
    expect_only_stop(0, 0);
}

Test(suspension, a_call_loses_each_stop_once_however_many_there_were)
{
    struct segment_suspension_ledger ledger = {0};
    for (uint64_t i = 0; i < 1000; i++)
        ledger_add(&ledger, 1000 * i, 1000 * i + 400);
    const struct segment_stretches calls = {1, {{0, 1000000, 1}}};
    ledger_follow_calls(&ledger, 3, &calls);
    ledger_follow_calls(&ledger, 3, &calls);
    struct segment_call_row rows[] = {{.ticks = 500000}, {.ticks = 1000000}};
    ledger_correct_rows(&ledger, 0, rows, 2);
    ledger_correct_rows(&ledger, 3, rows, 2);
    cr_expect_eq(rows[0].ticks, 500000);
    cr_expect_float_eq((double)rows[1].ticks, 600000, 1);
}
