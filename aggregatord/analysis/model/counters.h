/* counters.h - what the kernel has counted of a rank; docs/using/counters.md defines each figure.
 * They are as of the rank's last detail, and are not kept by region. An unknown figure is NaN. */
#pragma once

#include "proto/counters.h"

#include <stdbool.h>
#include <stdint.h>

struct part_rank;

/* The CPUs on which the main thread was last allowed. A core has one CPU for each hyperthread. */
struct binding {
    const char *cpus; /* "0-3,64-67"; NULL if unknown, and then the rest is 0 */
    uint32_t cpu_count;
    uint32_t core_count; /* 0 if unknown */
    /* The run's ranks that are confined to these CPUs, this one too. If they outnumber the CPUs,
     * some must take turns. If they outnumber only the cores, some are each other's hyperthreads.
     */
    uint32_t ranks_on_cpus;
    uint32_t ranks_on_cores;
    bool rebound; /* it had other CPUs earlier in the window */
};

#define COUNTER_FIGURE(name) double name;
struct rank_counters {
    double covered_s; /* how much of the window they are of */

    /* Of the main thread. */
    double blocked_s;     /* asleep or waiting for I/O, outside MPI: at least this */
    double blocked_max_s; /* and at most this */
    double core_wait_s;   /* ready to run, in MPI or outside it, while something else ran */
    double main_cpu_s;    /* the rest of the rank's CPU time is that of its other threads */

    /* Of all threads. File bytes came from storage or are bound for it. */
    COUNTERS_OF_KERNEL(COUNTER_FIGURE)
    COUNTERS_OF_HARDWARE(COUNTER_FIGURE)
    double hardware_s;     /* how much of the window those are of */
    double hardware_share; /* of that time, in which those were counted; below 1 they are scaled */
    uint32_t hardware;     /* a Wire__Hardware */

    uint64_t others_rss_bytes; /* of its peak memory, what falls to those that share the pages */
    uint32_t accelerators;     /* a set of Wire__Accelerator */
    struct binding binding;
};

struct rank_counters counters_of(const struct part_rank *member);
struct rank_counters counters_unknown(void);
