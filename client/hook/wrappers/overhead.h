/* overhead.h - what the hook has cost this rank: its calls, at prices measured on this machine,
 * and the time of its periodic work. */
#pragma once

#include "proto/segment.h"

/* Once the library and the clock are known, and before any thread has a recorder. */
void overhead_calibrate(void);

/* From any thread. */
void overhead_add(uint64_t ticks);

/* Of all threads, inside the window. 0 if unknown. */
uint64_t overhead_ticks(const struct segment *segment);
