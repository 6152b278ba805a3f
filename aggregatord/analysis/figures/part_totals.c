#include "aggregatord/analysis/figures/part_totals.h"

#include "aggregatord/analysis/figures/group.h"
#include "aggregatord/analysis/model/part.h"

static bool is_like_first(const Wire__Totals *totals, size_t row)
{
    return totals->state[row] == totals->state[0] && totals->cap[row] == totals->cap[0] &&
           totals->paused_ns[row] == 0 && totals->window_ns[row] > 0;
}

bool part_totals_of(const Wire__Record *record, struct part_totals *sums)
{
    const Wire__Totals *totals = record->totals;
    *sums = (struct part_totals){.ranks = (uint32_t)totals->n_rank,
                                 .state = run_state_of_rank(totals->state[0]),
                                 .cap = totals->cap[0]};
    for (size_t row = 0; row < totals->n_rank; row++) {
        if (!is_like_first(totals, row) || (record->stalls && record->stalls->suspended_ns[row]))
            return false;
        const double since_init_s = seconds_of(totals->since_init_ns[row]);
        const double compute_s = seconds_of(totals->window_ns[row] - totals->mpi_ns[row]);
        if (compute_s >= sums->most_compute_s) {
            sums->most_compute_s = compute_s;
            sums->open_s = since_init_s - seconds_of(totals->skipped_ns[row]);
        }
        sums->as_of_s = fmax(sums->as_of_s, since_init_s);
        sums->wall_s = fmax(sums->wall_s, seconds_of(totals->window_ns[row]));
        sums->mpi_s += seconds_of(totals->mpi_ns[row]);
        sums->compute_s += compute_s;
        sums->calls = count_sum(sums->calls, totals->calls[row]);
        sums->other_thread_calls =
            count_sum(sums->other_thread_calls, totals->other_thread_calls[row]);
    }
    if (sums->state == RUN_RUNNING)
        sums->as_of_s = seconds_of(record->age_ns);
    return true;
}

struct listing listing_of_figures(const struct figures *figures)
{
    return (struct listing){.state = figures->state,
                            .ranks_seen = figures->ranks_seen,
                            .nodes = (uint32_t)figures->node_count,
                            .rank_seconds = figures->rank_seconds,
                            .wall_s = figures->group.wall_s,
                            .mpi_pct = figures->group.mpi_pct,
                            .load_balance = figures->group.load_balance};
}

static double balance_of(const struct part_totals *parts, size_t count,
                         const struct group_figures *group, double newest_s)
{
    double compared = 0, compute_s = 0, most_s = 0;
    for (const struct part_totals *part = parts; part < parts + count; part++) {
        const struct rank_figures typical = {.state = part->state,
                                             .cap = part->cap,
                                             .as_of_s = part->as_of_s,
                                             .since_init_s = part->open_s,
                                             .collected_s = part->wall_s,
                                             .wall_s = part->wall_s};
        const double stretch = group_stretch(&typical, group, newest_s);
        if (!(stretch <= GROUP_LARGEST_STRETCH))
            continue;
        compared += part->ranks;
        compute_s += part->compute_s * stretch;
        most_s = fmax(most_s, part->most_compute_s * stretch);
    }
    return group_has_balance(group, compared) ? fraction(compute_s / compared, most_s) : NAN;
}

struct listing listing_of_totals(const struct part_totals *parts, size_t count)
{
    struct group_figures sums = {0};
    bool has[RUN_STATE_COUNT] = {false};
    double mpi_s = 0, compute_s = 0, newest_s = 0;
    for (const struct part_totals *part = parts; part < parts + count; part++) {
        has[part->state] = true;
        sums.ranks += part->ranks;
        sums.capped_ranks += part->cap ? part->ranks : 0;
        sums.collected_s = fmax(sums.collected_s, part->wall_s);
        sums.calls = count_sum(sums.calls, part->calls);
        sums.other_thread_calls = count_sum(sums.other_thread_calls, part->other_thread_calls);
        mpi_s += part->mpi_s;
        compute_s += part->compute_s;
        newest_s = fmax(newest_s, part->as_of_s);
    }
    return (struct listing){.state = run_state_among(has),
                            .ranks_seen = sums.ranks,
                            .nodes = (uint32_t)count,
                            .rank_seconds = mpi_s + compute_s,
                            .wall_s = sums.collected_s,
                            .mpi_pct = 100 * fraction(mpi_s, mpi_s + compute_s),
                            .load_balance = balance_of(parts, count, &sums, newest_s)};
}
