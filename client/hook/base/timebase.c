#include "client/hook/base/timebase.h"

#include "client/hook/base/procfs.h"
#include "common/saturating.h"
#include "common/scale.h"

struct hook_timebase timebase;

static struct ticks_mark start;

/* All that we do in a process without MPI. */
static __attribute__((constructor)) void note_start(void)
{
    /* Another library's constructor may have started MPI before ours ran. */
    if (!start.monotonic.ns)
        start = ticks_read_mark();
}

void timebase_choose(void)
{
    note_start();
    bool by_cpu = procfs_trusts_cpu_counter();
    timebase.source = by_cpu ? TICKS_CPU : TICKS_MONOTONIC;
    timebase.process_start_ticks = by_cpu ? start.monotonic.ticks : start.monotonic.ns;
}

enum { ROUNDS = 4, READINGS = 64, MULTIPLY_CYCLES = 3 };

static void read_counter(void)
{
    for (int reading = 1; reading < READINGS; reading++)
        timebase_now();
}

static void read_clock(void)
{
    for (int reading = 0; reading < READINGS; reading++)
        clock_ns(CLOCK_MONOTONIC);
}

/* Each product needs the one before it. */
static void pass_cycles(void)
{
    uint64_t value = timebase.process_start_ticks;
    for (int step = 0; step < TIMEBASE_CYCLES / MULTIPLY_CYCLES; step++) {
        value *= value;
        __asm__ volatile("" : "+r"(value));
    }
}

/* Some counters move in steps longer than a reading, so each of those does many at once. */
static uint64_t least_ticks(void (*round)(void))
{
    uint64_t least = UINT64_MAX;
    for (int i = 0; i < ROUNDS; i++) {
        const uint64_t first = timebase_now();
        round();
        least = min_u64(least, timebase_now() - first);
    }
    return least;
}

void timebase_calibrate(void)
{
    timebase.read_ticks = least_ticks(read_counter) / READINGS;
    timebase.clock_ticks = least_ticks(read_clock) / READINGS;
    timebase.cycles_ticks = least_ticks(pass_cycles);
    const struct clock_pair passed = ticks_between(start, ticks_read_mark());
    const uint64_t twice_rate = scale_amount(passed.ticks, 2 * NS_PER_MS, passed.ns + 1);
    timebase.ticks_per_ms = timebase.source == TICKS_CPU ? (twice_rate + 1) / 2 : NS_PER_MS;
}

uint64_t timebase_after(uint64_t ticks, uint64_t ns)
{
    const uint64_t span = scale_amount(ns, timebase.ticks_per_ms, NS_PER_MS);
    return span < (TICKS_NEVER - ticks) / 2 ? ticks + span : TICKS_NEVER;
}

uint64_t timebase_ns(uint64_t ticks)
{
    const uint64_t rate = timebase.ticks_per_ms;
    return ticks / rate * NS_PER_MS + ticks % rate * NS_PER_MS / rate;
}
