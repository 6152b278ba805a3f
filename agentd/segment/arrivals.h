/* arrivals.h - a copy of a rank's sampled meetings. */
#pragma once

#include "proto/segment.h"

struct arrivals_copy {
    struct segment_arrival *rows;
    uint32_t count;
    uint64_t threshold_ticks;
};

/* Keeps the last copy if the table will not hold still, or memory runs out. */
void arrivals_read(struct arrivals_copy *arrivals, int segment_fd, uint32_t ranks_expected);

void arrivals_clear(struct arrivals_copy *arrivals);
