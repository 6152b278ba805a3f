/* timebase.h - the rate of the CPU's counter, measured against the kernel's clocks over the
 * agent's whole life. Its error is tens of nanoseconds in that span, so it shrinks as runs grow. */
#pragma once

#include "proto/ticks.h"

struct node_timebase {
    struct ticks_mark latest;
    struct clock_pair measured; /* the sum of the intervals that the rate comes from */
    struct clock_pair outlier;  /* the last interval, if it was left out */
};

/* Takes 2 ms. */
void timebase_start(struct node_timebase *timebase);

void timebase_refine(struct node_timebase *timebase, struct ticks_mark now);
double timebase_ns_per_tick(const struct node_timebase *timebase, enum ticks_source source);
