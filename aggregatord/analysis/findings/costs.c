#include "aggregatord/analysis/findings/costs.h"

#include "aggregatord/analysis/figures/group.h"

/* A program that computes less than this share of the busiest serves it, as I/O ranks do. */
#define IDLE_SHARE 0.2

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

/* By what the ranks at the ends of the chains were doing. */
static void split_wait(const struct figures *figures, struct costs *costs, double wait_s)
{
    const struct waits *waits = &figures->waits;
    const uint32_t lead = figures->group.slowest->member->program;
    double all_s = 0, file_s = 0, other_program_s = 0;
    for (const struct instant_note *note = waits->notes; note < waits->notes + waits->note_count;
         note++) {
        if (note->part != PART_WAIT || !pace_has_note(&costs->pace, figures, note))
            continue;
        all_s += note->weight_s;
        if (note->origin->part == PART_FILE)
            file_s += note->weight_s;
        else if (note->origin->member->program != lead)
            other_program_s += note->weight_s;
    }
    const double scale = all_s > 0 ? wait_s / all_s : 0;
    costs->file_s += scale * file_s;
    costs->turns_s = scale * other_program_s;
    costs->moving_s = wait_s - scale * (file_s + other_program_s);
}

struct costs costs_of(const struct figures *figures)
{
    const struct group_figures *run = &figures->group;
    struct costs costs = {0};
    if (!run->slowest || !figures->programs[run->slowest->program].group.slowest)
        return costs;
    costs.lead = &figures->programs[run->slowest->program];
    weigh_programs(figures, &costs);

    const double wall_s = run->wall_s;
    double level_s = costs.compute_s = fmin(costs.compute_s, wall_s);
    costs.coupling_s = climb(&level_s, costs_mean_s(&costs.busiest->group), wall_s);
    costs.imbalance_s = climb(&level_s, run->slowest_compute_s, wall_s);
    costs.pace = pace_of(figures);
    const struct time_split in_mpi = time_split_within(costs.pace.split, wall_s - level_s);
    costs.transfer_s = in_mpi.transfer_s;
    costs.file_s = in_mpi.file_s;
    costs.unknown_s = in_mpi.unclassified_s;
    split_wait(figures, &costs, in_mpi.wait_s);
    return costs;
}
