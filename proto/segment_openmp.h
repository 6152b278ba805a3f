/* segment_openmp.h - the part of a segment that libmpiwatch-openmp.so writes.
 * Regions may follow each other too fast for anything to hold still, so each word stands alone.
 * All run on the rank's own clocks, which stop outside the window and during a pause. */
#pragma once

#include <stdint.h>

enum { SEGMENT_WORK_SLOTS = 1024 };

/* As OpenmpGap in wire.proto. */
enum segment_openmp_gap {
    SEGMENT_GAP_NONE,
    SEGMENT_GAP_OTHER_TOOL,
    SEGMENT_GAP_TOOLS_DISABLED,
    SEGMENT_GAP_SEVERAL_TEAMS,
    SEGMENT_GAP_MANY_TASKS,
};

/* Comes with every sample, and tells whether the rest is worth a read. */
struct segment_openmp_outline {
    _Alignas(4) uint16_t threads; /* of the largest team; 0 before the first region */
    uint16_t gap;                 /* enum segment_openmp_gap */
};

struct segment_openmp {
    /* Stopwatches (stopwatch.h). */
    _Alignas(64) uint64_t parallel; /* on the window, while any team is in a region */
    uint64_t parallel_mpi;          /* on the rank's MPI time, likewise */
    uint64_t unslotted;             /* on the window, while a team without slots is in one */
    /* By thread number, for one team at a time. Their sum is the mean thread's time at work. */
    struct segment_work_slot {
        _Alignas(64) uint64_t work;
    } slots[SEGMENT_WORK_SLOTS];
};

/* A slot's word is a stopwatch on the window divided by the size of the team. That size is in the
 * low bits while it runs, and the rest is then the reading less that clock. */
enum { SLOT_TEAM_SIZES = 2 * SEGMENT_WORK_SLOTS, SLOT_TICKS_A_STEP = 16 };

static inline uint64_t slot_clock(uint64_t window_ticks, uint64_t threads)
{
    return window_ticks / SLOT_TICKS_A_STEP / threads * SLOT_TEAM_SIZES;
}

static inline uint64_t slot_stopped(uint64_t work, uint64_t window_ticks)
{
    const uint64_t threads = work % SLOT_TEAM_SIZES;
    return threads ? work - threads + slot_clock(window_ticks, threads) : work;
}

static inline uint64_t slot_started(uint64_t work, uint64_t window_ticks, uint32_t threads)
{
    return slot_stopped(work, window_ticks) - slot_clock(window_ticks, threads) + threads;
}

/* A reader's clock may be from just before the start. */
static inline uint64_t slot_read(uint64_t work, uint64_t window_ticks)
{
    const uint64_t reading = slot_stopped(work, window_ticks);
    return reading > INT64_MAX ? 0 : reading / SLOT_TEAM_SIZES * SLOT_TICKS_A_STEP;
}
