/* arrivals.h - the rank's bounded sample of its meetings, which the other members choose too.
 *
 * A meeting is kept if its span, from the earlier posts of its bucket (waits/channels.h) to the end
 * of its call, is above the threshold times its phase. All members have the same phase. Their spans
 * are alike, since a long wait at one end is a long silence at the other. The threshold rises when
 * the table is full. */
#pragma once

#include "client/preload/compiler.h"
#include "proto/segment.h"

#include <stddef.h>

struct arrivals_writer {
    uint64_t threshold_ticks;
    struct segment_arrivals *table;
    uint32_t capacity; /* 0 if none are kept */
};

void arrivals_open(struct arrivals_writer *arrivals, struct segment_arrivals *table,
                   uint32_t capacity, uint64_t threshold_ticks);

/* The rows of one call, which have one span and phase, and so stay or go together. There must be
 * no more of them than the capacity. */
void arrivals_add(struct arrivals_writer *arrivals, const struct segment_arrival *rows,
                  size_t count);

HOT bool arrivals_want(const struct arrivals_writer *arrivals, uint64_t span_ticks, uint64_t phase)
{
    return span_ticks > (uint64_t)((unsigned __int128)phase * arrivals->threshold_ticks >> 64);
}
