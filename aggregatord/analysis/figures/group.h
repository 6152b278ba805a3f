/* group.h - the figures of some ranks taken together. */
#pragma once

#include "aggregatord/analysis/model/figures.h"
#include "common/saturating.h"

#include <math.h>

#define GROUP_NOTABLE_IDLE_SHARE 0.02

struct group_figures group_of(const struct rank_figures *const *ranks, size_t count);

/* Whether other threads make most calls, polls included. */
static inline bool group_is_threaded(const struct group_figures *group)
{
    return group->other_thread_calls > group->calls / 2;
}

/* The same, but for the polls of a progress thread. The main thread's MPI time then says little. */
static inline bool calls_are_delegated(uint64_t calls, uint64_t other_thread_calls,
                                       uint64_t progress_calls)
{
    return other_thread_calls - progress_calls > saturating_between(other_thread_calls, calls);
}

static inline bool group_delegates(const struct group_figures *group)
{
    return calls_are_delegated(group->calls, group->other_thread_calls, group->progress_calls);
}

/* Whether its ranks may wait or work where neither MPI time nor the kernel shows it. */
static inline bool group_hides_waits(const struct group_figures *group)
{
    return group->works_elsewhere || (group_delegates(group) && !group->shows_delegation);
}

/* Whether the balance leaves out enough time to disagree with the timeline, which cannot. */
static inline bool group_idles(const struct group_figures *group)
{
    return group->idle_s > GROUP_NOTABLE_IDLE_SHARE * group->wall_s;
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
    return !group_hides_waits(group) && !group->paused_differently && !group->may_idle &&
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
