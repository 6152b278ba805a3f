/* sampling.h - which ranks --hotspots has sampled, and how much of them. */
#pragma once

#include "aggregatord/analysis/model/membership.h"

/* Over all of a rank's parts, as of their last details. */
struct rank_sampling {
    uint32_t state; /* a Wire__SamplingState */
    double period_s;
    double sampled_s;
    double lost_samples;
    double main_in_mpi_s;
    double others_in_mpi_s;
    uint64_t places;
};

struct rank_sampling sampling_of(const struct rank_figures *rank);

static inline bool is_sampled(const struct rank_figures *rank)
{
    return sampling_of(rank).sampled_s > 0;
}

/* Of the sampled ranks, the one that computes longest, or NULL. */
const struct rank_figures *sampling_slowest_rank(const struct figures *figures);

uint32_t sampling_count_ranks(const struct figures *figures);
