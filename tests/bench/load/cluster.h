/* cluster.h - simulated nodes, all busy. When a run ends, another of its size takes its nodes. */
#pragma once

#include "tests/bench/load/actor.h"
#include "tests/bench/load/sender.h"

#include <jansson.h>

struct cluster_plan {
    uint32_t nodes;
    uint32_t large_ranks; /* of one run, whose job is 1 */
    uint64_t large_age_ns;
    uint64_t ramp_ns; /* over which the nodes come up */
};

struct cluster;

struct cluster *cluster_create(const struct cluster_plan *plan, struct network *network,
                               struct tables *tables, struct error *err);
void cluster_destroy(struct cluster *cluster);

/* The large run ends now, and the next one on its nodes starts after the agents' longest hold. */
void cluster_end_large_run(struct cluster *cluster);
void cluster_set_speed(struct cluster *cluster, double speed);
/* No more records are made. Those in the spools are still delivered. */
void cluster_halt(struct cluster *cluster);

/* Why the event loop was ended; empty if it was not. */
const char *cluster_failure(const struct cluster *cluster);

/* How far the furthest node is behind: in making its records, or in having them acknowledged. */
uint64_t cluster_lag_ns(const struct cluster *cluster);

/* By job: the ranks, calls, sent bytes and bytes of records so far. NULL if out of memory. */
json_t *cluster_counts(const struct cluster *cluster);
