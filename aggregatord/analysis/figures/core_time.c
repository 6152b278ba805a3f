#include "aggregatord/analysis/figures/core_time.h"

#include "aggregatord/analysis/figures/group.h"

#include <math.h>

/* Bounds the threads that a rank claims, since cluster-wide sums would take any number. */
enum { MOST_CORES = 1024 };

static double cores_of(const struct rank_figures *rank)
{
    const double open_s = rank->wall_s + rank->paused_s;
    const double busy = open_s > 0 ? round(rank->cpu_s / open_s) : NAN;
    return fmin(fmax(rank->openmp.threads >= 1 ? rank->openmp.threads : busy, 1), MOST_CORES);
}

/* From the return of MPI_Init. A rank whose node went silent is taken to have run on. */
static double life_s(const struct rank_figures *rank, const struct group_figures *group)
{
    const double unheard_s = rank->state == RUN_LOST ? fmax(group->newest_s - rank->as_of_s, 0) : 0;
    const double seen_s = rank->cap || !(rank->wall_s > 0)
                              ? rank->since_init_s
                              : rank->skipped_s + rank->wall_s + rank->paused_s;
    return fmax(seen_s, rank->wall_s) + unheard_s;
}

struct core_time core_time_of(const struct figures *figures)
{
    const struct group_figures *group = &figures->group;
    const bool judged = group->slowest || group->ranks == 1;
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
        time.imbalance_lost_s += cores * imbalance_s;
        time.mpi_lost_s += cores * (rank->mpi_s - imbalance_s);
    }
    time.core_s *= fmax((double)figures->world_size / fmax(group->ranks, 1), 1);
    if (!(time.measured_s > 0))
        time.mpi_lost_s = time.imbalance_lost_s = NAN;
    return time;
}
