/* timebase.h - the clock that this rank counts in. */
#pragma once

#include "client/preload/compiler.h"
#include "proto/ticks.h"

enum { TIMEBASE_CYCLES = 1 << 14 };

struct hook_timebase {
    enum ticks_source source;
    uint64_t ticks_per_ms; /* to a few parts in a million: the agent measures the true rate */
    uint64_t process_start_ticks;
    uint64_t read_ticks;   /* between two readings with nothing between them */
    uint64_t clock_ticks;  /* that a program takes to read the time of day */
    uint64_t cycles_ticks; /* of TIMEBASE_CYCLES cycles of the processor */
};

extern INTERNAL struct hook_timebase timebase;

/* Before MPI_Init. */
void timebase_choose(void);

/* After it, when enough time has passed to tell the rate. */
void timebase_calibrate(void);

/* TICKS_NEVER if that is beyond the clock. */
uint64_t timebase_after(uint64_t ticks, uint64_t ns);

uint64_t timebase_ns(uint64_t ticks);

HOT uint64_t timebase_now(void)
{
    return UNLIKELY(timebase.source != TICKS_CPU) ? ticks_read(TICKS_MONOTONIC) : ticks_cpu();
}

/* For what is shorter on a faster processor. */
static inline uint64_t timebase_cycles(uint64_t cycles)
{
    return cycles * timebase.cycles_ticks / TIMEBASE_CYCLES;
}

static inline uint64_t timebase_ticks(uint64_t ns)
{
    return ns * timebase.ticks_per_ms / NS_PER_MS;
}
