/* segment_counters.h - what a rank has learnt of itself from the kernel, summed over the intervals
 * between two readings that lay inside its window. Each word stands alone. */
#pragma once

#include "proto/counters.h"

#include <stdint.h>

enum { SEGMENT_CPUS = 1024, SEGMENT_CPU_WORDS = SEGMENT_CPUS / 64 };

/* These two are as in wire.proto. */
enum segment_hardware {
    SEGMENT_HARDWARE_UNKNOWN,
    SEGMENT_HARDWARE_COUNTING,
    SEGMENT_HARDWARE_NOT_YET,
    SEGMENT_HARDWARE_TURNED_OFF,
    SEGMENT_HARDWARE_OTHER_TOOL,
    SEGMENT_HARDWARE_SECCOMP,
    SEGMENT_HARDWARE_FORBIDDEN,
    SEGMENT_HARDWARE_NO_PMU,
    SEGMENT_HARDWARE_NO_DESCRIPTORS,
    SEGMENT_HARDWARE_CLOSED,
    SEGMENT_HARDWARE_FAILED,
};
enum segment_accelerator {
    SEGMENT_NO_ACCELERATOR,
    SEGMENT_CUDA = 1,
    SEGMENT_HIP = 2,
    SEGMENT_NCCL = 4,
    SEGMENT_RCCL = 8
};

#define SEGMENT_EVENT_ID(name) SEGMENT_EVENT_##name,
enum { COUNTERS_OF_HARDWARE(SEGMENT_EVENT_ID) SEGMENT_EVENTS };

/* Unscaled. An event runs for less than it is enabled when the kernel multiplexes it. */
struct segment_event {
    uint64_t count;
    uint64_t enabled_ns;
    uint64_t running_ns;
};

#define SEGMENT_UNKNOWN_COUNT UINT64_MAX
#define SEGMENT_COUNT(name) uint64_t name;
struct segment_counts {
    COUNTERS_OF_KERNEL(SEGMENT_COUNT)
};

struct segment_main_thread {
    uint64_t covered_ns;
    uint64_t cpu_ns;
    uint64_t core_wait_ns;
    /* Of its time outside MPI, what is certain to be one or the other. */
    uint64_t blocked_ns;
    uint64_t awake_ns;
};

struct segment_cpus {
    uint64_t words[SEGMENT_CPU_WORDS];
};

struct segment_counters {
    uint64_t covered_ns;
    struct segment_counts counts;
    struct segment_main_thread main_thread;
    uint64_t hardware_covered_ns;
    struct segment_event events[SEGMENT_EVENTS];
    uint32_t hardware;     /* enum segment_hardware */
    uint32_t accelerators; /* a set of enum segment_accelerator */
    uint32_t rebound;
    uint32_t bypassed;         /* some code is bound to MPI past the hook */
    uint64_t others_rss_bytes; /* as in wire.proto */
    struct segment_cpus cpus;  /* of the main thread; empty if unknown */
};
