#include "aggregatord/analysis/projection/workload.h"

#include "aggregatord/analysis/figures/group.h"
#include "aggregatord/analysis/findings/pace.h"
#include "aggregatord/analysis/model/part.h"
#include "aggregatord/analysis/timeline/timeline.h"

enum { MOST_CELLS = 1 << 22 }; /* past this, neighbouring intervals are joined */

static double total_of(const struct group_figures *group, const struct rank_figures *rank)
{
    const double compared_s = group_compared_s(group, rank);
    return fmin(isnan(compared_s) ? rank->compute_s : compared_s, group->wall_s);
}

/* The timeline says when the rank computed, and its totals, which may be newer, say how long.
 * Where the timeline lacks the rank, other than for a pause, it goes on at its mean pace. */
static void fill_column(struct workload *workload, const struct figures *figures, size_t row,
                        const struct timeline *own)
{
    const struct rank_figures *rank = &figures->ranks[row];
    const size_t count = figures->group.ranks;
    const double total_s = total_of(&figures->group, rank);
    const double pace = rank_has_gaps(rank) ? 0 : fraction(total_s, figures->group.wall_s);
    double *column = workload->compute_s + row, sum_s = 0;
    for (size_t i = 0; i < own->count; i++) {
        const struct interval *interval = &own->intervals[i];
        const double compute_s =
            interval->ranks ? interval->compute_s : pace * (interval->end_s - interval->start_s);
        column[i * workload->interval_count / own->count * count] += compute_s;
        sum_s += compute_s;
    }
    for (size_t i = 0; i < workload->interval_count; i++)
        column[i * count] = sum_s > 0 ? total_s * (column[i * count] / sum_s)
                                      : total_s / (double)workload->interval_count;
}

/* Overwrites the timeline's sums. */
static void fill_over_time(struct workload *workload, const struct figures *figures,
                           struct timeline *fine)
{
    workload->interval_s =
        (fine->intervals[fine->count - 1].end_s - fine->start_s) / (double)workload->interval_count;
    for (size_t r = 0; r < figures->group.ranks; r++) {
        timeline_clear(fine);
        timeline_add_rank(fine, &figures->ranks[r]);
        fill_column(workload, figures, r, fine);
    }
}

static struct workload *workload_from(const struct figures *figures, struct timeline *fine,
                                      struct error *err)
{
    const struct group_figures *group = &figures->group;
    const double balance = timeline_balance(fine, group);
    const size_t room = MOST_CELLS / group->ranks + 1;
    const size_t count = isnan(balance) ? 1 : fine->count < room ? fine->count : room;
    struct workload *workload =
        rows_create(1, sizeof *workload + count * group->ranks * sizeof(double), err);
    if (!workload)
        return NULL;
    workload->interval_count = count;
    workload->interval_s = NAN;
    workload->turns_s = pace_of(figures).split.wait_s;
    for (size_t r = 0; isnan(balance) && r < group->ranks; r++)
        workload->compute_s[r] = total_of(group, &figures->ranks[r]);
    if (!isnan(balance))
        fill_over_time(workload, figures, fine);
    return workload;
}

struct workload *workload_create(const struct figures *figures, struct error *err)
{
    struct timeline *fine = timeline_create(figures, EVERY_PROGRAM, TIMELINE_FINE, err);
    struct workload *workload = fine ? workload_from(figures, fine, err) : NULL;
    free(fine);
    return workload;
}
