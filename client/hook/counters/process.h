/* process.h - the counters of the whole process. One thread at a time; these may change errno. */
#pragma once

#include "client/hook/base/settings.h"

/* In the main thread, once the window is planned. */
void usage_start(struct segment_counters *counters, enum hardware_wish wish, uint64_t now);

/* Adds what has happened since the last reading. */
void usage_read(uint64_t now);

/* Does that, and the rarer checks: libraries, binding, and whether to open the PMU's counters. */
void usage_review(uint64_t now);

/* Gives up the descriptors. Also for a forked child. */
void usage_stop(void);
