#include "aggregatord/analysis/figures/core_time.h"

#include "aggregatord/analysis/figures/group.h"

#include <math.h>

/* Bounds the threads that a rank claims, since cluster-wide sums would take any number. */
enum { MOST_CORES = 1024 };

/* Of the slowest rank's compute time. */
#define IDLE_SHARE 0.1

/* Fewer collectives than this only set a run up and end it. */
enum { FEWEST_STEPS = 10 };

/* Its other threads may sleep or spin while it is in MPI, which bounds their number. Within those
 * bounds, the cores that it is bound to decide. */
static double busy_cores(const struct rank_figures *rank)
{
    const double least = round(ratio(rank->cpu_s, rank->wall_s + rank->paused_s));
    const double most = round(1 + ratio(rank->cpu_s - rank->counters.main_cpu_s, rank->compute_s));
    const struct binding *binding = &rank->counters.binding;
    const double bound = floor(ratio(binding->core_count, binding->ranks_on_cores));
    return least < bound && bound <= most ? bound : least;
}

static double cores_of(const struct rank_figures *rank)
{
    const double busy = busy_cores(rank);
    return fmin(fmax(rank->openmp.threads >= 1 ? rank->openmp.threads : busy, 1), MOST_CORES);
}

/* From the return of MPI_Init. A rank whose node went silent is taken to have run on. */
static double life_s(const struct rank_figures *rank, const struct group_figures *group)
{
    const double unheard_s = rank->state == RUN_LOST ? fmax(group->newest_s - rank->as_of_s, 0) : 0;
    const double seen_s = rank->cap || !(rank->wall_s > 0)
                              ? rank->since_init_s - rank->suspended_s
                              : rank->skipped_s + rank->wall_s + rank->paused_s;
    return fmax(seen_s, rank->wall_s) + unheard_s;
}

static bool is_idle(double compute_s, const struct group_figures *run)
{
    return compute_s < IDLE_SHARE * run->slowest_compute_s;
}

/* It waits for messages, and does not go through the working ranks' steps with them. */
static bool acts_as_server(const struct rank_figures *rank, const struct group_figures *run)
{
    const uint64_t steps = run->slowest->collective_calls;
    return is_idle(group_compared_s(run, rank), run) && rank->collective_s < rank->mpi_s / 2 &&
           (steps < FEWEST_STEPS || rank->collective_calls < steps / 2);
}

/* Where most ranks wait for a few, that is a loss whatever they wait in. */
static bool has_few_servers(const struct figures *figures)
{
    size_t servers = 0;
    for (size_t r = 0; r < figures->group.ranks; r++)
        servers += acts_as_server(&figures->ranks[r], &figures->group);
    return 2 * servers < figures->group.ranks;
}

static bool waits_by_design(const struct rank_figures *rank, const struct figures *figures,
                            bool few_servers)
{
    const struct group_figures *program = &figures->programs[rank->program].group;
    return (figures->program_count > 1 && is_idle(program->compute_spread.max, &figures->group)) ||
           (few_servers && acts_as_server(rank, &figures->group));
}

struct core_time core_time_of(const struct figures *figures)
{
    const struct group_figures *group = &figures->group;
    const bool judged = group->slowest || group->ranks == 1;
    const bool few_servers = group->slowest && has_few_servers(figures);
    struct core_time time = {0};
    for (const struct rank_figures *rank = figures->ranks; rank < figures->ranks + group->ranks;
         rank++) {
        const double cores = cores_of(rank);
        time.core_s += cores * life_s(rank, group);
        const double stretch = group_stretch(rank, group, group->newest_s);
        if (!judged || !(stretch <= GROUP_LARGEST_STRETCH))
            continue;
        const double behind_s = fmax(group->slowest_compute_s / stretch - rank->compute_s, 0);
        const double imbalance_s = fmin(behind_s, rank->mpi_s);
        time.measured_s += cores * rank->wall_s;
        if (waits_by_design(rank, figures, few_servers))
            continue;
        time.imbalance_lost_s += cores * imbalance_s;
        time.mpi_lost_s += cores * (rank->mpi_s - imbalance_s);
    }
    time.core_s *= fmax((double)figures->world_size / fmax(group->ranks, 1), 1);
    if (!(time.measured_s > 0))
        time.mpi_lost_s = time.imbalance_lost_s = NAN;
    return time;
}
