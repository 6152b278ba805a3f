/* pmu.h - the processor's counters for all threads of this process. These may change errno. */
#pragma once

#include "proto/segment_counters.h"

#include <stdbool.h>
#include <sys/types.h>

enum { PMU_THREADS = 256 };

struct pmu {
    dev_t device; /* of the inode that all the descriptors share, with epoll's and others */
    ino_t inode;
    uint32_t count;
    struct pmu_counter {
        int descriptor;
        uint32_t event;
        uint64_t id;
    } counters[PMU_THREADS * SEGMENT_EVENTS];
};

/* What pmu_open is likely to refuse with, or SEGMENT_HARDWARE_NOT_YET. It is quick. */
enum segment_hardware pmu_forecast(void);

/* The first on a node takes the kernel about 16 ms. Leaves nothing open unless it counts. */
enum segment_hardware pmu_open(struct pmu *pmu);

/* Sums since pmu_open, with zeros for an event that the processor lacks. False if the program has
 * closed a descriptor. */
bool pmu_read(const struct pmu *pmu, struct segment_event events[SEGMENT_EVENTS]);

void pmu_close(struct pmu *pmu);
