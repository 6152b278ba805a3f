#include "aggregatord/analysis/findings/pace.h"

#include "aggregatord/analysis/figures/group.h"

/* Of wall. Ranks whose waits differ by less are taken together, which steadies the shares. */
#define SAME_PACE_SHARE 0.05

/* A rank that ended early has been idle since. */
static double idle_s(const struct figures *figures, const struct rank_figures *rank)
{
    const double early_s = rank->state == RUN_FINISHED && rank->cap == WIRE__CAP__CAP_NONE
                               ? figures->group.wall_s - rank->wall_s
                               : 0;
    return rank->split.wait_s + early_s;
}

static bool is_compared(const struct figures *figures, const struct rank_figures *rank)
{
    return rank->program == figures->group.slowest->program &&
           !isnan(group_compared_s(&figures->group, rank));
}

static bool shares_pace(const struct pace *pace, const struct figures *figures,
                        const struct rank_figures *rank)
{
    return is_compared(figures, rank) && idle_s(figures, rank) <= pace->most_wait_s;
}

bool pace_has_note(const struct pace *pace, const struct figures *figures,
                   const struct instant_note *note)
{
    const struct rank_figures *rank = figures->kept[note->member - figures->membership->members];
    return rank && note->weight_s > 0 && shares_pace(pace, figures, rank);
}

/* The least of many estimates is too low, by about this much. */
static double luck_s(const struct figures *figures, const struct rank_figures *rank)
{
    const double notes = rank->sampled_calls + 2.0;
    const double share = (fraction(rank->split.wait_s, rank->mpi_s) * (notes - 2) + 1) / notes;
    return figures->waits.replayed || !(rank->mpi_s > 0)
               ? 0
               : rank->mpi_s * sqrt(2 * log(figures->group.ranks) * share * (1 - share) / notes);
}

struct pace pace_of(const struct figures *figures)
{
    const struct rank_figures *slowest = figures->group.slowest;
    const struct rank_figures *const end = figures->ranks + figures->group.ranks;
    const double mpi_s = fmax(figures->group.wall_s - figures->group.slowest_compute_s, 0);
    struct pace pace = {.split.unclassified_s = mpi_s};
    if (figures->waits.reason)
        return pace;
    double least_s = INFINITY;
    for (const struct rank_figures *rank = figures->ranks; rank < end; rank++) {
        const double own_s = idle_s(figures, rank) + luck_s(figures, rank);
        if (is_compared(figures, rank) && own_s < least_s) {
            least_s = own_s;
            pace.setter = rank;
        }
    }
    pace.setter = pace.setter ? pace.setter : slowest;
    pace.most_wait_s = least_s + SAME_PACE_SHARE * figures->group.wall_s;

    struct time_split sum = {0};
    double ranks = 0;
    for (const struct rank_figures *rank = figures->ranks; rank < end; rank++)
        if (shares_pace(&pace, figures, rank)) {
            time_split_add(&sum, rank->split);
            ranks++;
        }
    const double wait_s = fmin(fmin(least_s, ratio(sum.wait_s, ranks)), mpi_s);
    sum.wait_s = 0;
    if (time_split_sum(sum) > 0)
        pace.split = time_split_scaled(sum, (mpi_s - wait_s) / time_split_sum(sum));
    else
        pace.split.unclassified_s = mpi_s - wait_s;
    pace.split.wait_s = wait_s;
    return pace;
}
