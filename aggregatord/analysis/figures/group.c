/* group.c - nodes report at different moments, a lost one stops early, and each reaches a cap on
 * bytes in its own time. Compared as they are, the totals of a perfectly balanced run would differ,
 * so the balance and the rates first scale every window that was cut short to the fullest. */
#include "aggregatord/analysis/figures/group.h"

#include "aggregatord/analysis/figures/caps.h"
#include "aggregatord/analysis/figures/openmp.h"
#include "aggregatord/analysis/model/part.h"

/* Of the longest window. A smaller difference moves the balance by less than that. */
#define NOTABLE_SPREAD 0.1

#define UNSEEN_WORK_SHARE 0.25

double group_stretch(const struct rank_figures *rank, const struct group_figures *group,
                     double newest_s)
{
    if (!window_has_opened(rank))
        return INFINITY;
    const double to_longest = ratio(group->collected_s, rank->collected_s);
    if (rank->cap)
        return to_longest;
    const double behind_s = newest_s - rank->as_of_s;
    if (rank->state == RUN_FINISHED || rank->state == RUN_ABORTED || rank->is_stopped ||
        behind_s <= 0)
        return 1;
    const double to_newest =
        1 + ratio(behind_s, rank->since_init_s - rank->skipped_s - rank->suspended_s);
    /* A capped rank's newest report is from after its window. */
    return group->capped_ranks > 0 ? fmin(to_newest, to_longest) : to_newest;
}

static double busy_s(const struct rank_figures *rank)
{
    return rank->compute_s - rank->blocked.idle_s;
}

double group_compared_s(const struct group_figures *group, const struct rank_figures *rank)
{
    const double stretch = group_stretch(rank, group, group->newest_s);
    return stretch <= GROUP_LARGEST_STRETCH ? busy_s(rank) * stretch : NAN;
}

static void add_balance(struct group_figures *group, const struct rank_figures *const *ranks)
{
    const struct rank_figures *slowest = NULL;
    double compared = 0, compute_s = 0, most_s = 0, wall_s = 0, sent_bytes = 0;
    for (size_t r = 0; r < group->ranks; r++) {
        const double stretch = group_stretch(ranks[r], group, group->newest_s);
        const bool comparable = stretch <= GROUP_LARGEST_STRETCH;
        const bool ran_on = comparable || (ranks[r]->cap && isfinite(stretch));
        sent_bytes += (double)ranks[r]->sent_bytes * (ran_on ? stretch : 1);
        if (!comparable)
            continue;
        compared++;
        compute_s += busy_s(ranks[r]) * stretch;
        wall_s = fmax(wall_s, ranks[r]->wall_s * stretch);
        if (busy_s(ranks[r]) * stretch > most_s) {
            most_s = busy_s(ranks[r]) * stretch;
            slowest = ranks[r];
        }
    }
    group->sent_bytes_per_s = ratio(sent_bytes, fmax(wall_s, group->wall_s));
    if (!slowest || !group_has_balance(group, compared))
        return;
    group->slowest = slowest;
    group->slowest_compute_s = most_s;
    group->load_balance = fraction(compute_s / compared, most_s);
    group->communication_efficiency = fraction(most_s, wall_s);
    group->parallel_efficiency = group->load_balance * group->communication_efficiency;
}

static void add_routes(struct routes *sum, const struct routes *routes)
{
    sum->on_node_bytes = count_sum(sum->on_node_bytes, routes->on_node_bytes);
    sum->off_node_bytes = count_sum(sum->off_node_bytes, routes->off_node_bytes);
    sum->unrouted_bytes = count_sum(sum->unrouted_bytes, routes->unrouted_bytes);
}

/* A rank that was paused for longer may have left out work or waiting, and there is no telling
 * which. Pauses that differ only in what they leave out at the ends leave the windows alike. */
static bool paused_differently(const struct rank_figures *const *ranks, size_t count, double wall_s)
{
    double shortest_s = wall_s, least_paused_s = INFINITY, most_paused_s = 0;
    for (size_t r = 0; r < count; r++)
        if (window_has_opened(ranks[r])) {
            shortest_s = fmin(shortest_s, ranks[r]->wall_s);
            least_paused_s = fmin(least_paused_s, ranks[r]->paused_s);
            most_paused_s = fmax(most_paused_s, ranks[r]->paused_s);
        }
    return fmin(wall_s - shortest_s, most_paused_s - least_paused_s) > NOTABLE_SPREAD * wall_s;
}

/* A main thread that never sleeps may spin as it waits for a helper, and the times of several
 * helpers cannot be laid side by side. */
static bool shows_delegation(const struct group_figures *group,
                             const struct rank_figures *const *ranks)
{
    double blocked_s = 0;
    for (size_t r = 0; r < group->ranks; r++) {
        if (!ranks[r]->blocked.has_one_helper)
            return false;
        blocked_s += ranks[r]->blocked.helped_s + ranks[r]->blocked.asleep_s;
    }
    return blocked_s > GROUP_NOTABLE_IDLE_SHARE * group->wall_s * group->ranks;
}

/* Those threads may as well be spinning, so their CPU time is no measure of their work. */
static bool works_elsewhere(const struct group_figures *group,
                            const struct rank_figures *const *ranks)
{
    bool others_work = false;
    for (size_t r = 0; r < group->ranks; r++) {
        const struct blocked_figures *blocked = &ranks[r]->blocked;
        const double awake_s = ranks[r]->compute_s - blocked->helped_s - blocked->asleep_s;
        if (awake_s > GROUP_NOTABLE_IDLE_SHARE * group->wall_s)
            return false;
        others_work |= blocked->unseen_work_s > UNSEEN_WORK_SHARE * group->wall_s;
    }
    return others_work;
}

struct group_figures group_of(const struct rank_figures *const *ranks, size_t count)
{
    struct group_figures group = {
        .ranks = (uint32_t)count,
        .wall_s = NAN,
        .openmp = openmp_of_group(ranks, count),
        .load_balance = NAN,
        .communication_efficiency = NAN,
        .parallel_efficiency = NAN,
        .slowest_compute_s = NAN,
    };
    double mpi_s = 0, compute_s = 0, opened = 0, overhead_pct = NAN, with_overhead = 0,
           idle_anywhere_s = 0;
    for (size_t r = 0; r < count; r++) {
        const struct rank_figures *rank = ranks[r];
        group.capped_ranks += rank->cap != WIRE__CAP__CAP_NONE;
        group.paused_s += rank->paused_s / (double)count;
        group.suspended_s += rank->suspended_s / (double)count;
        overhead_pct = known_sum(overhead_pct, rank->overhead_pct);
        with_overhead += !isnan(rank->overhead_pct);
        if (!window_has_opened(rank))
            continue;
        opened++;
        group.collected_s = fmax(group.collected_s, rank->collected_s);
        group.entries = count_sum(group.entries, rank->entries);
        mpi_s += rank->mpi_s;
        time_split_add(&group.split, rank->split);
        compute_s += rank->compute_s;
        spread_add(&group.compute_spread, rank->compute_s, rank->rank);
        spread_add(&group.mpi_spread, rank->mpi_s, rank->rank);
        group.newest_s = fmax(group.newest_s, rank->as_of_s);
        group.wall_s = fmax(group.wall_s, rank->wall_s);
        group.calls = count_sum(group.calls, rank->calls);
        group.other_thread_calls = count_sum(group.other_thread_calls, rank->other_thread_calls);
        group.progress_calls = count_sum(group.progress_calls, rank->blocked.progress_calls);
        idle_anywhere_s =
            fmax(idle_anywhere_s, fmin(rank->blocked.idle_anywhere_s, rank->compute_s));
        group.idle_s += rank->blocked.idle_s / (double)count;
        group.sent_bytes = count_sum(group.sent_bytes, rank->sent_bytes);
        group.received_bytes = count_sum(group.received_bytes, rank->received_bytes);
        group.lacks_functions |= rank->lacks_functions;
        group.collective_calls = count_sum(group.collective_calls, rank->collective_calls);
        add_routes(&group.routes, &rank->routes);
    }
    group.overhead_pct = ratio(overhead_pct, with_overhead);
    group.mpi_s = ratio(mpi_s, opened);
    group.split = time_split_scaled(group.split, ratio(1, opened));
    group.compute_s = ratio(compute_s, opened);
    group.mpi_pct = 100 * fraction(mpi_s, mpi_s + compute_s);
    group.paused_differently = paused_differently(ranks, count, group.wall_s);
    group.may_idle = count > 1 && idle_anywhere_s > NOTABLE_SPREAD * group.wall_s;
    group.shows_delegation = shows_delegation(&group, ranks);
    group.works_elsewhere = works_elsewhere(&group, ranks);
    add_balance(&group, ranks);
    return group;
}
