/* identify.h - which interconnect carried a run, or why that cannot be told. */
#pragma once

#include "aggregatord/analysis/timeline/timeline.h"
#include "common/sentence.h"

struct identified_network {
    const char *name; /* NULL when it cannot be told */
    uint32_t kind;    /* a Wire__PortKind; unknown also for shared memory */
    struct sentence reason;
};

/* Ports count for a whole node, so give it the whole run and that run's timeline. */
struct identified_network identify_network(const struct figures *whole,
                                           const struct timeline *fine);
