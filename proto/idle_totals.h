/* idle_totals.h - a totals record in which no rank is being collected. It says only that the part
 * is alive, and replaces the one before it, so it is not charged to the run's bytes. */
#pragma once

#include "common/clock.h"

#include <stdbool.h>
#include <time.h>
#include <wire.pb-c.h>

static inline bool rank_totals_are_idle(uint32_t state, uint32_t cap, uint32_t pause,
                                        uint64_t window_ns)
{
    return state != WIRE__RANK_STATE__RANK_RUNNING || cap != WIRE__CAP__CAP_NONE ||
           pause == WIRE__PAUSE__PAUSE_LASTING || window_ns == 0;
}

static inline bool is_idle_totals(const Wire__Record *record)
{
    const Wire__Totals *totals = record->totals;
    bool idle = totals && !record->detail;
    for (size_t i = 0; idle && i < totals->n_rank; i++)
        idle = rank_totals_are_idle(totals->state[i], totals->cap[i], totals->pause[i],
                                    totals->window_ns[i]);
    return idle;
}

/* In a results folder such a record is the file's modification time, set from the node's clock. Its
 * digits below the millisecond tell it from a time that a file server or a copy has set. */
enum { IDLE_TOTALS_STAMP_MARK_NS = 619700 };

static inline struct timespec idle_totals_stamp(uint64_t unix_ns)
{
    const uint64_t marked_ns = unix_ns - unix_ns % NS_PER_MS + IDLE_TOTALS_STAMP_MARK_NS;
    return (struct timespec){(time_t)(marked_ns / NS_PER_S), (long)(marked_ns % NS_PER_S)};
}

/* 0 if the time is not a stamp. */
static inline uint64_t idle_totals_stamped_unix_ns(struct timespec modified)
{
    if (modified.tv_sec < 0 || (uint64_t)modified.tv_nsec % NS_PER_MS != IDLE_TOTALS_STAMP_MARK_NS)
        return 0;
    return (uint64_t)modified.tv_sec * NS_PER_S + (uint64_t)modified.tv_nsec -
           IDLE_TOTALS_STAMP_MARK_NS;
}
