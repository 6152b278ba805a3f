/* cpu_topology.h - which of the node's CPUs are hyperthreads of one core. */
#pragma once

#include "proto/segment_counters.h"

#include <stdbool.h>

/* A cache of what sysfs says. It starts zeroed but for the path. */
struct cpu_topology {
    const char *sysfs;
    bool is_read[SEGMENT_CPUS];
    uint32_t core[SEGMENT_CPUS];
};

/* The cores of these CPUs, each as its lowest CPU. Empty if one of them is unknown. */
struct segment_cpus cpu_topology_cores(struct cpu_topology *topology,
                                       const struct segment_cpus *cpus);

static inline bool cpus_have(const struct segment_cpus *cpus, uint32_t cpu)
{
    return cpus->words[cpu / 64] >> cpu % 64 & 1;
}
