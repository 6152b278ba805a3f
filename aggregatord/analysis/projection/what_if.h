/* what_if.h - what a projection supposes to be different. */
#pragma once

#include "common/ranklist.h"

#include <stddef.h>

/* The parameters as the user typed them; NULL or false where left out. */
struct what_if_request {
    bool balanced;
    bool ignores_mpi;
    const char *speedup;
    const char *parts;
    const char *ranks;
};

struct what_if {
    bool balanced;
    bool ignores_mpi;
    bool has_speedup;
    double speedup;        /* of the compute that is in no part; 1 if there is none */
    const char *parts;     /* the request's, checked; NULL for none */
    const char *rank_list; /* the request's; NULL for every rank */
    struct ranklist ranks;
};

int what_if_parse(struct what_if *what_if, const struct what_if_request *request,
                  struct error *err);

/* 2, 1.5 or 10x. */
int what_if_parse_times(const char *typed, double *times, struct error *err);

/* A share of one rank's compute time that is some times as fast. */
struct faster_part {
    double share;
    double times;
};

/* Adds `time_s` of a rank that computed for `compute_s`. Start from zeros. */
void faster_part_add(struct faster_part *part, double time_s, double compute_s, double times);

/* The rank's new compute time over its old, or NaN if there are parts but none for it. Ask in
 * ascending order, with a cursor that starts as changes->parts. */
double what_if_factor(const struct what_if *what_if, uint32_t rank, const char **cursor);

static inline bool what_if_applies_to(const struct what_if *what_if, uint32_t rank)
{
    return !what_if->rank_list || ranklist_has(&what_if->ranks, rank);
}
