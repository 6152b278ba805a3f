#include "agentd/segment/timebase.h"

#include <criterion/criterion.h>

#define DAY_NS (86400 * NS_PER_S)
#define CRYSTAL_ERROR 40e-6
#define FULL_SLEW (1.0 / 12)

enum { TICKS_PER_NS = 3 };

static struct node_timebase timebase;
static struct ticks_mark now;

static void count(uint64_t ticks)
{
    now.raw.ticks = now.monotonic.ticks += ticks;
}

/* True time, through which a time daemon slews the clock that it otherwise keeps right. */
static void pass(uint64_t ns, double slew)
{
    count(TICKS_PER_NS * ns);
    now.monotonic.ns += (uint64_t)((double)ns * (1 + slew));
    now.raw.ns += (uint64_t)((double)ns * (1 + CRYSTAL_ERROR));
    timebase_refine(&timebase, now);
}

static void expect_error_below(double most)
{
    cr_assert_float_eq(timebase_ns_per_tick(&timebase, TICKS_CPU) * TICKS_PER_NS, 1, most);
}

Test(timebase, a_poor_start_fades_and_suspends_are_left_out)
{
    count(300);
    pass(2 * NS_PER_MS, 0);
    pass(DAY_NS, 0);
    for (int suspend = 0; suspend < 2; suspend++) {
        count(TICKS_PER_NS * DAY_NS);
        pass(DAY_NS, 0);
        expect_error_below(3e-12);
        pass(DAY_NS, 0);
    }
    expect_error_below(3e-12);
}

Test(timebase, a_slew_at_any_time_costs_no_more_than_the_crystals_error)
{
    const double slews[] = {FULL_SLEW, -FULL_SLEW, 0.009, -0.001};
    for (size_t i = 0; i < sizeof slews / sizeof *slews; i++) {
        timebase = (struct node_timebase){0};
        now = (struct ticks_mark){0};
        pass(2 * NS_PER_MS, slews[i]);
        for (int step = 0; step < 200; step++) {
            expect_error_below(1.1 * CRYSTAL_ERROR);
            pass(NS_PER_S / 2, step / 50 % 2 ? 0 : slews[i]);
        }
        pass(DAY_NS, 0);
        expect_error_below(CRYSTAL_ERROR / 1000);
    }
}

Test(timebase, a_first_interval_that_mpi_intervals_a_suspend_is_given_up)
{
    count(TICKS_PER_NS * NS_PER_S);
    pass(2 * NS_PER_MS, 0);
    pass(NS_PER_S, 0);
    pass(NS_PER_S, 0);
    expect_error_below(1e-9);
}
