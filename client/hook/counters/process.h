/* process.h - the counters of the whole process. One thread at a time; these may change errno. */
#pragma once

#include "client/hook/base/settings.h"

/* In the main thread, once the window is planned. */
void process_counters_start(struct segment_counters *counters, enum hardware_wish wish,
                            uint64_t now);

/* Adds what has happened since the last reading. */
void process_counters_read(uint64_t now);

/* Does that, and the rarer checks: libraries, binding, and whether to open the PMU's counters. */
void process_counters_review(uint64_t now);

/* Gives up the descriptors. Also for a forked child. */
void process_counters_stop(void);
