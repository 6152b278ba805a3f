/* blocked.c - a rank that sleeps outside MPI either holds up the others or has nothing to do.
 * Only the second is left out of the balance. The rank that works most tells them apart, by whether
 * it waits for the one that sleeps. */
#include "aggregatord/analysis/figures/blocked.h"

#include "aggregatord/analysis/figures/group.h"

#define SLOWEST_STORAGE_BYTES_PER_S 1e6
#define SLOWEST_FAULT_S 0.02
#define LARGEST_READ_AHEAD_BYTES 4e6

/* Of the window. */
#define LEAST_WORK_SHARE 0.1
#define SLIGHT_WAIT_SHARE 0.05 /* at twice this, all of a sleep is waited for */
#define ONE_THREAD_SHARE 1.25

double blocked_over_window(const struct rank_figures *rank, double counted)
{
    const double stretch = ratio(rank->wall_s, rank->counters.covered_s);
    return stretch <= GROUP_LARGEST_STRETCH ? counted * stretch : NAN;
}

double blocked_file_bytes(const struct rank_figures *rank)
{
    return blocked_over_window(rank,
                               rank->counters.file_read_bytes + rank->counters.file_written_bytes);
}

/* What page faults may have read, as when a library is first used. Most of it is read ahead. */
static double paged_bytes(const struct rank_figures *rank)
{
    const struct rank_counters *counters = &rank->counters;
    const double unasked = fmax(counters->file_read_bytes - counters->syscall_read_bytes, 0);
    return blocked_over_window(rank,
                               fmin(unasked, counters->major_faults * LARGEST_READ_AHEAD_BYTES));
}

/* A rank also blocks when it sleeps or waits for a GPU, so only as much counts as its bytes could
 * have taken. */
double blocked_file_s(const struct rank_figures *rank)
{
    const double blocked_s = blocked_over_window(rank, rank->counters.blocked_s);
    const double bytes = blocked_file_bytes(rank) - rank->mpi_io_bytes;
    if (rank->counters.accelerators || !(blocked_s > 0 && bytes > 0))
        return 0;
    const double paged = fmin(paged_bytes(rank), bytes);
    const double paging_s =
        fmin(paged / SLOWEST_STORAGE_BYTES_PER_S,
             blocked_over_window(rank, rank->counters.major_faults) * SLOWEST_FAULT_S);
    return fmin(blocked_s, paging_s + (bytes - paged) / SLOWEST_STORAGE_BYTES_PER_S);
}

static double others_cpu_s(const struct rank_figures *rank)
{
    return rank->cpu_s - blocked_over_window(rank, rank->counters.main_cpu_s);
}

static double others_mpi_s(const struct rank_figures *rank)
{
    return fmax(rank->all_threads.mpi_s - rank->mpi_s, 0);
}

/* MPI spins while it waits. */
static double others_work_s(const struct rank_figures *rank)
{
    return fmax(others_cpu_s(rank) - others_mpi_s(rank), 0);
}

/* `team` is how many other threads work at once in the rank's program. */
static struct blocked_figures blocked_of(const struct rank_figures *rank, double team)
{
    const struct thread_sums *all = &rank->all_threads;
    const double polls = all->polls * fmax(ratio((double)rank->calls, all->calls), 1);
    struct blocked_figures blocked = {
        .idle_anywhere_s = rank->blocked.idle_anywhere_s,
        .progress_calls = (uint64_t)fmin(fmin(polls, (double)rank->other_thread_calls), 0x1p62)};
    const double blocked_s =
        fmin(blocked_over_window(rank, rank->counters.blocked_s), rank->compute_s);
    if (rank->counters.accelerators || isnan(blocked_over_window(rank, rank->counters.blocked_s)))
        return blocked;
    const double stalled_s = blocked_s - blocked_file_s(rank);
    blocked.helped_s = fmin(others_work_s(rank) / fmax(team, 1), stalled_s);
    blocked.asleep_s = stalled_s - blocked.helped_s;
    blocked.unseen_work_s = others_work_s(rank) / fmax(team, 1) - blocked.helped_s;
    blocked.has_one_helper = others_cpu_s(rank) <= ONE_THREAD_SHARE * rank->wall_s;
    if (calls_are_delegated(rank->calls, rank->other_thread_calls, blocked.progress_calls))
        blocked.idle_s = fmin(blocked.asleep_s, others_mpi_s(rank));
    return blocked;
}

static double work_s(const struct rank_figures *rank)
{
    return rank->compute_s - rank->blocked.asleep_s;
}

/* The kernel's counters only bound the time asleep. */
static double sure_work_s(const struct rank_figures *rank)
{
    const struct rank_counters *counters = &rank->counters;
    const double doubt_s =
        counters->accelerators ? 0 : counters->blocked_max_s - counters->blocked_s;
    return work_s(rank) - fmax(doubt_s, 0);
}

/* At most. It also waits in MPI_Finalize, after its window. */
static double waited_s(const struct rank_figures *busiest, const struct rank_figures *rank)
{
    const double lead_s = rank->compute_s - busiest->compute_s;
    const double blamed_s = fmin(busiest->split.wait_s, rank->caused_wait_s);
    const double possible_s =
        blamed_s + busiest->split.unclassified_s + fmax(rank->wall_s - busiest->wall_s, 0);
    return busiest->other_thread_calls ? lead_s : fmin(lead_s, possible_s);
}

static double spare_s(const struct rank_figures *busiest, const struct rank_figures *rank)
{
    const double slight_s = SLIGHT_WAIT_SHARE * busiest->wall_s;
    const double unneeded = 1 - fraction(waited_s(busiest, rank) - slight_s, slight_s);
    /* It slept at least this long while the other was active. */
    const double overlap_s = sure_work_s(busiest) + busiest->mpi_s - work_s(rank) - rank->mpi_s;
    return unneeded * fmin(rank->blocked.asleep_s, overlap_s);
}

int blocked_find(struct figures *figures, struct error *err)
{
    struct rank_figures *first = figures->ranks, *end = first + figures->group.ranks;
    double *teams;
    if (!ARENA_ROWS(&figures->arena, teams, figures->program_count, err))
        return -1;
    for (const struct rank_figures *rank = first; rank < end; rank++)
        teams[rank->program] = fmax(teams[rank->program], ratio(others_work_s(rank), rank->wall_s));
    const struct rank_figures *busiest = NULL;
    for (struct rank_figures *rank = first; rank < end; rank++) {
        rank->blocked = blocked_of(rank, teams[rank->program]);
        if (!busiest || sure_work_s(rank) > sure_work_s(busiest))
            busiest = rank;
    }
    if (!busiest || !(sure_work_s(busiest) > LEAST_WORK_SHARE * busiest->wall_s))
        return 0;
    for (struct rank_figures *rank = first; rank < end; rank++)
        rank->blocked.idle_s = fmax(rank->blocked.idle_s, spare_s(busiest, rank));
    return 0;
}
