/* ticks.h - the clock that a segment counts in. The hook chooses it; the agent reads the same one
 * and measures its rate against the kernel's clocks. */
#pragma once

#include "common/clock.h"
#include "common/saturating.h"

enum ticks_source {
    TICKS_MONOTONIC = 1, /* nanoseconds of CLOCK_MONOTONIC */
    TICKS_CPU = 2,       /* the CPU's counter, where the kernel itself keeps time by it */
};

#define TICKS_NEVER UINT64_MAX

static inline uint64_t ticks_cpu(void)
{
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#else
    return clock_ns(CLOCK_MONOTONIC);
#endif
}

static inline uint64_t ticks_read(enum ticks_source source)
{
    return source == TICKS_CPU ? ticks_cpu() : clock_ns(CLOCK_MONOTONIC);
}

struct clock_pair {
    uint64_t ticks;
    uint64_t ns;
};

/* One moment on both clocks: the tightest of a few attempts, since any one may be interrupted. */
static inline struct clock_pair ticks_read_against(enum ticks_source source, clockid_t clock)
{
    enum { ATTEMPTS = 4 };
    struct clock_pair best = {0};
    uint64_t best_gap = UINT64_MAX;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        const uint64_t before = ticks_read(source);
        const uint64_t ns = clock_ns(clock);
        const uint64_t after = ticks_read(source);
        const uint64_t gap = saturating_between(before, after);
        if (gap < best_gap) {
            best = (struct clock_pair){before + gap / 2, ns};
            best_gap = gap;
        }
    }
    return best;
}

static inline struct clock_pair ticks_read_pair(enum ticks_source source)
{
    const struct clock_pair pair = ticks_read_against(source, CLOCK_MONOTONIC);
    return source == TICKS_CPU ? pair : (struct clock_pair){pair.ns, pair.ns};
}

/* One end of an interval that tells the rate of the CPU's counter. */
struct ticks_mark {
    struct clock_pair monotonic, raw;
};

static inline struct ticks_mark ticks_read_mark(void)
{
    return (struct ticks_mark){ticks_read_against(TICKS_CPU, CLOCK_MONOTONIC),
                               ticks_read_against(TICKS_CPU, CLOCK_MONOTONIC_RAW)};
}

static inline struct clock_pair ticks_pair_between(struct clock_pair from, struct clock_pair to)
{
    return (struct clock_pair){saturating_between(from.ticks, to.ticks),
                               saturating_between(from.ns, to.ns)};
}

/* A time daemon corrects CLOCK_MONOTONIC for the crystal's error, which makes it the better
 * measure. But to set the time, chrony also runs it up to a twelfth fast or slow. So where it
 * departs from CLOCK_MONOTONIC_RAW by more than a crystal's 500 ppm, we take that instead. */
static inline struct clock_pair ticks_between(struct ticks_mark from, struct ticks_mark to)
{
    const struct clock_pair monotonic = ticks_pair_between(from.monotonic, to.monotonic);
    const struct clock_pair raw = ticks_pair_between(from.raw, to.raw);
    const uint64_t apart_ns = monotonic.ns > raw.ns ? monotonic.ns - raw.ns : raw.ns - monotonic.ns;
    return apart_ns <= raw.ns / (1000000 / 500) ? monotonic : raw;
}
