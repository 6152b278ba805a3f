#include "agentd/record/cpu_topology.h"

#include "agentd/base/sysfs.h"
#include "common/ranklist.h"

#include <stdio.h>

enum { NO_CORE = SEGMENT_CPUS };

static uint32_t read_core(const char *sysfs, uint32_t cpu)
{
    char attribute[80], text[256];
    struct ranklist siblings;
    struct error err;
    snprintf(attribute, sizeof attribute, "devices/system/cpu/cpu%u/topology/thread_siblings_list",
             cpu);
    if (sysfs_read_text(sysfs, attribute, text, sizeof text) != 0 ||
        ranklist_parse(&siblings, text, &err) != 0 || !ranklist_has(&siblings, cpu))
        return NO_CORE;
    return ranklist_next(&siblings, 0);
}

struct segment_cpus cpu_topology_cores(struct cpu_topology *topology,
                                       const struct segment_cpus *cpus)
{
    struct segment_cpus cores = {0};
    for (uint32_t cpu = 0; cpu < SEGMENT_CPUS; cpu++) {
        if (!cpus_have(cpus, cpu))
            continue;
        if (!topology->is_read[cpu])
            topology->core[cpu] = read_core(topology->sysfs, cpu);
        topology->is_read[cpu] = true;
        const uint32_t core = topology->core[cpu];
        if (core == NO_CORE)
            return (struct segment_cpus){0};
        cores.words[core / 64] |= UINT64_C(1) << core % 64;
    }
    return cores;
}
