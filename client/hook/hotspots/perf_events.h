/* perf_events.h - the kernel's samplers of this process. These may change errno. */
#pragma once

#include "proto/segment_sampling.h"

#include <stdbool.h>
#include <stddef.h>

struct perf_events {
    int descriptors[SAMPLING_MOST_EVENTS];
    size_t count;
    bool has_stacks; /* the second is that of segment_stacks.h */
};

/* Opens none unless it returns SAMPLING_ON or SAMPLING_SOME_THREADS. */
enum segment_sampling_state perf_events_open(struct perf_events *events, uint32_t main_thread);

/* All but the first `kept`. The very first is the main thread's. */
void perf_events_close(struct perf_events *events, size_t kept);
