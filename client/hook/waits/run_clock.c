#include "client/hook/waits/run_clock.h"

#include "client/hook/base/timebase.h"
#include "common/hash.h"

enum { FOLLOW_MS = 20 };

void run_clock_follow(struct run_clock *clock, uint64_t now_ticks)
{
    if (!clock->read.ticks || now_ticks > clock->read.ticks + FOLLOW_MS * timebase.ticks_per_ms)
        clock->read = ticks_read_pair(timebase.source);
}

void run_clock_anchor(struct run_clock *clock, uint64_t name, uint64_t ticks)
{
    const uint64_t centuries_from_either_end = (UINT64_C(1) << 62) + hash_mix_word(name, name) / 4;
    clock->ahead_ns += centuries_from_either_end - run_clock_ns(clock, ticks);
}

uint64_t run_clock_ns(const struct run_clock *clock, uint64_t ticks)
{
    return clock->read.ns + clock->ahead_ns +
           timebase_ns(saturating_between(clock->read.ticks, ticks)) -
           timebase_ns(saturating_between(ticks, clock->read.ticks));
}

uint64_t run_clock_ticks(const struct run_clock *clock, uint64_t ns)
{
    const uint64_t read_ns = clock->read.ns + clock->ahead_ns;
    return ns >= read_ns ? timebase_after(clock->read.ticks, ns - read_ns)
                         : saturating_between(timebase_after(0, read_ns - ns), clock->read.ticks);
}
