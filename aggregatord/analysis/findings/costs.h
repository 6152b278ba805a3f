/* costs.h - split the time that the working ranks do not compute among its causes. */
#pragma once

#include "aggregatord/analysis/findings/pace.h"

struct costs {
    /* The program of the slowest rank. NULL if nothing can be judged; the rest is then unset. */
    const struct program_figures *lead;
    const struct program_figures *busiest;  /* by mean compute time, of the working programs */
    const struct program_figures *lightest; /* the same */
    const struct program_figures *idle;     /* the largest of those that only serve, or NULL */
    struct pace pace;

    /* These add up to the wall time. */
    double compute_s;   /* the mean over the working ranks */
    double coupling_s;  /* one program has more to do than another */
    double imbalance_s; /* one rank has more to do than the rest of its program */
    double moving_s;    /* which rank that is changes */
    double turns_s;     /* the programs do not compute at the same time */
    double transfer_s;
    double file_s; /* with the wait for ranks that are in MPI_File calls */
    double unknown_s;
};

struct costs costs_of(const struct figures *figures);

/* The mean compute time that the group's load balance is based on. */
static inline double costs_mean_s(const struct group_figures *group)
{
    return group->slowest ? group->slowest_compute_s * group->load_balance : group->compute_s;
}
