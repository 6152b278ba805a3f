/* regions.h - the writer of the segment's table of regions. One thread at a time. */
#pragma once

#include "proto/segment.h"

/* Zeroes with the marks make an empty table. */
struct regions_writer {
    struct segment_marks *marks;
    uint64_t depths[SEGMENT_REGIONS]; /* a region that is opened twice must be closed twice */
};

void regions_open(struct regions_writer *regions, uint32_t number,
                  const struct segment_clocks *clocks, bool counts_as_entry);

/* Does nothing to a region that is not open. */
void regions_close(struct regions_writer *regions, uint32_t number,
                   const struct segment_clocks *clocks);
