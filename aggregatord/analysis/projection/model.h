/* model.h - the wall time of a run whose ranks compute for other lengths of time.
 * Arithmetic alone; docs/using/what-if.md gives the model. */
#pragma once

#include "common/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct model_rank {
    uint32_t program; /* below the count of programs */
    bool is_chosen;   /* the changes apply to it */
    double factor;    /* its new compute time over its old; 1 unless it is chosen */
};

struct model_input {
    size_t rank_count; /* none of these three is 0, and some rank is chosen */
    size_t program_count;
    size_t interval_count;
    const struct model_rank *ranks;
    const double *compute_s; /* for each interval, a row with each rank's */
    double wall_s;           /* no less than any rank's sum */
    double turns_s;          /* how long the slowest rank waited for others to compute */
    bool balanced;
    bool ignores_mpi;
};

/* The four parts add up to wall_s. */
struct forecast_side {
    double wall_s;
    double compute_s;       /* the mean rank's */
    double imbalance_s;     /* the busiest rank's above that, summed over phases */
    double quick_wait_s;    /* for a straggler that moves faster than the intervals show */
    double communication_s; /* the rest */
    size_t slowest;         /* the rank that computes longest: a row of `ranks` */
    double slowest_compute_s;
};

struct forecast {
    struct forecast_side measured, projected;
    double least_wall_s, most_wall_s; /* under other interpretations of the measurements */
    size_t phases;                    /* stretches of time with one straggler each */
};

/* Fails only for lack of memory. */
int model_forecast(const struct model_input *input, struct forecast *forecast, struct error *err);
