/* interval.c - the figures that a timeline's intervals come to. */
#include "aggregatord/analysis/figures/group.h"
#include "aggregatord/analysis/timeline/timeline.h"

#include <stdlib.h>

static bool is_comparable(const struct interval *interval, const struct group_figures *group)
{
    return !group_delegates(group) && !group_idles(group) && !group->paused_differently &&
           interval->ranks >= (group->ranks > 1 ? 2 : 1);
}

double timeline_balance(const struct timeline *timeline, const struct group_figures *group)
{
    double mean_s = 0, most_s = 0, window_s = 0;
    for (size_t i = 0; i < timeline->count; i++) {
        const struct interval *interval = &timeline->intervals[i];
        if (!is_comparable(interval, group))
            continue;
        mean_s += interval->compute_s / interval->ranks;
        most_s += interval->most_compute_s;
        window_s += interval->window_s;
    }
    const bool mostly_covered = window_s >= (group->mpi_s + group->compute_s) * group->ranks / 2;
    const double balance = fraction(mean_s, most_s);
    if (!group->slowest || !mostly_covered || isnan(balance))
        return NAN;
    /* It cannot exceed the balance of the totals, which may be newer and are finer. */
    return fmin(balance, group->load_balance);
}

int timeline_program_balance(const struct timeline *fine, const struct figures *figures,
                             uint32_t program, double *balance, struct error *err)
{
    struct timeline *own = NULL;
    if (figures->program_count > 1 &&
        !(own = timeline_create(figures, program, TIMELINE_FINE, err)))
        return -1;
    *balance = timeline_balance(own ? own : fine, &figures->programs[program].group);
    free(own);
    return 0;
}

double timeline_resolution_s(const struct timeline *timeline, const struct group_figures *group)
{
    double weighted = 0, total_s = 0;
    for (size_t i = 0; i < timeline->count; i++) {
        const struct interval *interval = &timeline->intervals[i];
        const double length_s =
            is_comparable(interval, group) ? interval->end_s - interval->start_s : 0;
        weighted +=
            length_s * (interval->slice_s > 0 ? fmin(interval->slice_s, length_s) : length_s);
        total_s += length_s;
    }
    return isnan(timeline_balance(timeline, group)) ? NAN : ratio(weighted, total_s);
}

struct interval_figures interval_figures(const struct interval *interval,
                                         const struct group_figures *group)
{
    struct interval_figures figures = {
        .mpi_pct = 100 * fraction(interval->window_s - interval->compute_s, interval->window_s),
        .load_balance = NAN,
        .sent_bytes_per_s = NAN,
        .wire_tx_bytes_per_s = NAN,
    };
    if (is_comparable(interval, group) && interval->most_compute_s > SAME_TIME_S)
        figures.load_balance =
            fraction(interval->compute_s / interval->ranks, interval->most_compute_s);
    if (interval->ranks > 0)
        figures.sent_bytes_per_s = ratio(
            interval->sent_bytes, group_has_gaps(group) ? interval->window_s / interval->ranks
                                                        : interval->end_s - interval->start_s);
    for (uint32_t kind = 0; kind < PORT_KIND_COUNT; kind++)
        figures.wire_tx_bytes_per_s =
            known_sum(figures.wire_tx_bytes_per_s, interval->tx_bytes_per_s[kind]);
    return figures;
}
