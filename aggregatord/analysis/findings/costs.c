#include "aggregatord/analysis/findings/costs.h"

#include "aggregatord/analysis/figures/group.h"

/* A program that computes less than this share of the busiest serves it, as I/O ranks do. */
#define IDLE_SHARE 0.2
#define JITTER_S 1e-5 /* a call */

static bool is_light(const struct program_figures *program, const struct costs *costs)
{
    return costs_mean_s(&program->group) < IDLE_SHARE * costs_mean_s(&costs->busiest->group);
}

static void weigh_programs(const struct figures *figures, struct costs *costs)
{
    const struct program_figures *first = figures->programs;
    const struct program_figures *end = first + figures->program_count;
    costs->busiest = first;
    for (const struct program_figures *program = first; program < end; program++)
        if (costs_mean_s(&program->group) > costs_mean_s(&costs->busiest->group))
            costs->busiest = program;
    uint32_t light_ranks = 0;
    for (const struct program_figures *program = first; program < end; program++)
        light_ranks += is_light(program, costs) ? program->group.ranks : 0;
    /* If most ranks are that idle, they count as lost time and not as servers. */
    const bool excused = light_ranks <= figures->group.ranks / 2;

    double compute_s = 0, ranks = 0;
    costs->lightest = costs->busiest;
    for (const struct program_figures *program = first; program < end; program++) {
        if (excused && is_light(program, costs)) {
            if (!costs->idle || program->group.ranks > costs->idle->group.ranks)
                costs->idle = program;
            continue;
        }
        if (costs_mean_s(&program->group) < costs_mean_s(&costs->lightest->group))
            costs->lightest = program;
        compute_s += costs_mean_s(&program->group) * program->group.ranks;
        ranks += program->group.ranks;
    }
    costs->compute_s = ratio(compute_s, ranks);
}

/* The costs are stacked from the mean compute time up to the wall time. Raises the level to `to_s`,
 * unless that is unknown or lower, and returns the step. */
static double climb(double *level_s, double to_s, double wall_s)
{
    const double step_s = fmin(fmax(to_s, *level_s), wall_s) - *level_s;
    *level_s += step_s;
    return step_s;
}

int costs_of(const struct figures *figures, const struct timeline *fine, struct costs *costs,
             struct error *err)
{
    const struct group_figures *run = &figures->group;
    *costs = (struct costs){0};
    if (!run->slowest || !figures->programs[run->slowest->program].group.slowest)
        return 0;
    const double run_balance = timeline_balance(fine, run);
    costs->lead = &figures->programs[run->slowest->program];
    if (timeline_program_balance(fine, figures, run->slowest->program,
                                 &costs->lead_balance_over_time, err) != 0)
        return -1;
    weigh_programs(figures, costs);

    const double wall_s = run->wall_s;
    const double lead_s = ratio(costs_mean_s(&costs->lead->group), costs->lead_balance_over_time);
    double level_s = costs->compute_s = fmin(costs->compute_s, wall_s);
    costs->coupling_s = climb(&level_s, costs_mean_s(&costs->busiest->group), wall_s);
    costs->imbalance_s = climb(&level_s, run->slowest_compute_s, wall_s);
    costs->moving_s = climb(&level_s, lead_s, wall_s);
    costs->turns_s = climb(&level_s, ratio(costs_mean_s(run), run_balance), wall_s);
    costs->communication_s = wall_s - level_s;
    return 0;
}

/* Ranks also wait for each other's messages, so no more counts than the other ranks computed. And
 * they leave each call at slightly different times, which the next one's wait reflects. */
double costs_waited_for_compute_s(const struct figures *figures)
{
    const struct group_figures *group = &figures->group;
    const struct rank_figures *rank = group->slowest;
    if (isnan(rank->split.wait_s))
        return 0;
    const double others_s = group->compute_s * group->ranks - rank->compute_s;
    const double jitter_s = fmin(rank->split.transfer_s, JITTER_S * (double)rank->calls);
    return fmax(fmin(rank->split.wait_s - jitter_s, others_s), 0);
}
