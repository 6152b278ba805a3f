/* cpu_topology.h - which of the node's CPUs are hyperthreads of one core. */
#pragma once

#include "proto/segment_counters.h"

#include <stdbool.h>

struct cpu_topology;

/* `sysfs` must outlive it. NULL when out of memory. */
struct cpu_topology *cpu_topology_create(const char *sysfs);
void cpu_topology_destroy(struct cpu_topology *topology);

/* The cores of these CPUs, each as its lowest CPU. Empty if one of them is unknown. */
struct segment_cpus cpu_topology_cores(struct cpu_topology *topology,
                                       const struct segment_cpus *cpus);

static inline bool cpus_have(const struct segment_cpus *cpus, uint32_t cpu)
{
    return cpus->words[cpu / 64] >> cpu % 64 & 1;
}
