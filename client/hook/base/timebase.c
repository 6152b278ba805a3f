#include "client/hook/base/timebase.h"

#include "client/hook/base/procfs.h"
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

/* Some counters move in steps longer than a reading, so time many at once. */
static uint64_t measure_reading(void)
{
    enum { ROUNDS = 4, READINGS = 64 };
    uint64_t least = UINT64_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t first = timebase_now(), last = first;
        for (int reading = 0; reading < READINGS; reading++)
            last = timebase_now();
        if (last - first < least)
            least = last - first;
    }
    return least / READINGS;
}

void timebase_calibrate(void)
{
    timebase.read_ticks = measure_reading();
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
