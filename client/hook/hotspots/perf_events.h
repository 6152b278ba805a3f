/* perf_events.h - the kernel's samplers of this process. These may change errno. */
#pragma once

#include "proto/segment_sampling.h"

#include <stddef.h>

struct cpu_clocks {
    int descriptors[SAMPLING_MOST_EVENTS];
    size_t count;
};

/* Opens none unless it returns SAMPLING_ON or SAMPLING_SOME_THREADS. */
enum segment_sampling_state cpu_clocks_open(struct cpu_clocks *clocks, uint32_t main_thread);

/* All but the first `kept`. The very first is the main thread's. */
void cpu_clocks_close(struct cpu_clocks *clocks, size_t kept);
