/* group.h - the figures of some ranks taken together. */
#pragma once

#include "aggregatord/analysis/model/figures.h"

#include <math.h>

struct group_figures group_of(const struct rank_figures *const *ranks, size_t count);

/* Whether other threads make most calls. The main thread's MPI time then says little. */
static inline bool group_is_threaded(const struct group_figures *group)
{
    return group->other_thread_calls > group->calls / 2;
}

/* Past this a rank's totals say too little about the whole, and it is left out of the balance. */
#define GROUP_LARGEST_STRETCH 2.0

/* What scales a rank's totals to the fullest window. `newest_s` is the latest as_of_s. */
double group_stretch(const struct rank_figures *rank, const struct group_figures *group,
                     double newest_s);

/* A rank's compute time as the group's balance takes it; NaN if that leaves the rank out. */
double group_compared_s(const struct group_figures *group, const struct rank_figures *rank);

static inline bool group_has_balance(const struct group_figures *group, double compared_ranks)
{
    return !group_is_threaded(group) && !group->paused_differently &&
           (compared_ranks >= 2 || compared_ranks == group->ranks);
}

/* Unknown, not infinite, when there is nothing to divide by. */
static inline double ratio(double part, double whole)
{
    return whole > 0 ? part / whole : NAN;
}

/* A ratio that only rounding could take outside 0 to 1. */
static inline double fraction(double part, double whole)
{
    const double value = ratio(part, whole);
    return value > 1 ? 1 : value < 0 ? 0 : value;
}

/* A sum that skips NaN, and is NaN only if both terms are. */
static inline double known_sum(double so_far, double next)
{
    return isnan(next) ? so_far : isnan(so_far) ? next : so_far + next;
}
