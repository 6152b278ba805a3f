#include "aggregatord/analysis/waits/traced.h"

#include "aggregatord/analysis/model/membership.h"

/* Below it, the estimate of the whole says more than the truth about a part. */
#define LEAST_TRACED_SHARE 0.9

static double window_s(const struct part_rank *member)
{
    return member ? seconds_of(member->totals->window_ns[member->row]) : 0;
}

double traced_share(const struct figures *figures)
{
    const struct membership *membership = figures->membership;
    const struct replayed *replayed = figures->trace->replayed;
    double traced_s = 0, all_s = 0;
    for (size_t r = 0; r < membership->rank_count; r++)
        all_s += window_s(membership->ranks[r]);
    for (size_t r = 0; r < replayed->rank_count; r++)
        traced_s += fmin(replayed->ranks[r].traced_s,
                         window_s(membership_find(membership, replayed->ranks[r].rank)));
    return all_s > 0 ? traced_s / all_s : 0;
}

const struct replayed *traced_replay_of(const struct figures *figures)
{
    const struct replayed *replayed = figures->trace->replayed;
    bool has_start = false;
    for (size_t r = 0; replayed && r < replayed->rank_count; r++)
        has_start |= replayed->ranks[r].has_start;
    return has_start && figures->state != RUN_RUNNING && traced_share(figures) >= LEAST_TRACED_SHARE
               ? replayed
               : NULL;
}
