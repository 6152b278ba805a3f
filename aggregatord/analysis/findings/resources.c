/* resources.c - the ranks wait for the machine: for a core, for storage, or to be started. */
#include "aggregatord/analysis/findings/kinds.h"

#include <inttypes.h>

#define SLOWEST_STORAGE_BYTES_PER_S 1e6
#define SLOWEST_FAULT_S 0.02
#define LARGEST_READ_AHEAD_BYTES 4e6
#define STARVED_SHARE 0.5
#define SLOW_STARTUP_S 10.0
#define SLOW_STARTUP_SHARE 0.2

/* The counters may be older than the totals. */
static double over_window(const struct rank_figures *rank, double counted)
{
    const double stretch = ratio(rank->wall_s, rank->counters.covered_s);
    return stretch <= GROUP_LARGEST_STRETCH ? counted * stretch : NAN;
}

/* The kernel does not say where a thread waited, so we go by where it was ready to run. */
double find_core_wait_s(const struct rank_figures *rank)
{
    const double asleep_s = over_window(rank, rank->counters.blocked_max_s);
    const double ready_s = isnan(asleep_s) ? 0 : fmax(rank->compute_s - asleep_s, 0);
    const double wait_s = over_window(rank, rank->counters.core_wait_s);
    return fmax(wait_s * fraction(ready_s, ready_s + rank->mpi_s), 0);
}

static bool is_crowded(const struct binding *binding)
{
    return binding->ranks_on_cpus > binding->cpu_count;
}

static void say_rivals(struct finding *finding, const struct binding *binding)
{
    if (!is_crowded(binding)) {
        sentence_add(&finding->advice, "Look for other processes on that node, and for more "
                                       "threads than it has cores (--view counters).");
        return;
    }
    sentence_add(&finding->claim, ", since %" PRIu32 " ranks share CPU%s %s",
                 binding->ranks_on_cpus, plural(binding->cpu_count), mention(binding->cpus).text);
    sentence_add(&finding->advice, "Give each rank a core of its own: start fewer on a node, or "
                                   "correct the launcher's binding (--view counters).");
}

bool find_shared_core(struct evidence *evidence, struct finding *finding)
{
    const struct rank_figures *rank = evidence->figures->group.slowest;
    const double wait_s = over_window(rank, rank->counters.core_wait_s);
    struct charge charge = evidence_outside_mpi(evidence, find_core_wait_s);
    evidence_inside_mpi(evidence, &charge, wait_s - find_core_wait_s(rank));
    const bool crowded = is_crowded(&rank->counters.binding);
    if (!evidence_charge(evidence, finding, charge,
                         crowded ? "sharing a core" : "waiting for a core"))
        return false;
    finding_blame_rank(finding, evidence->figures, rank);
    evidence_say_rank(&finding->claim, evidence, rank);
    sentence_add(&finding->claim, " waits %s for its turn to run", units_duration(wait_s).text);
    say_rivals(finding, &rank->counters.binding);
    if (evidence->costs.transfer_s > 0)
        evidence->in_mpi_share = evidence->unexplained_s[LOSS_TRANSFER] / evidence->costs.transfer_s;
    evidence->starved = finding->cost_s > STARVED_SHARE * evidence->figures->group.wall_s;
    if (evidence->starved)
        sentence_add(&finding->advice, " Until then, wait and transfer times say little.");
    evidence_say_held_up(&finding->claim, evidence, charge);
    return true;
}

static double file_bytes(const struct rank_figures *rank)
{
    return over_window(rank, rank->counters.file_read_bytes + rank->counters.file_written_bytes);
}

/* What page faults may have read, as when a library is first used. Most of it is read ahead. */
static double paged_bytes(const struct rank_figures *rank)
{
    const struct rank_counters *counters = &rank->counters;
    const double unasked = fmax(counters->file_read_bytes - counters->syscall_read_bytes, 0);
    return over_window(rank, fmin(unasked, counters->major_faults * LARGEST_READ_AHEAD_BYTES));
}

/* A rank also blocks when it sleeps or waits for a GPU, so only as much counts as its bytes could
 * have taken. */
double find_file_wait_s(const struct rank_figures *rank)
{
    const double blocked_s = over_window(rank, rank->counters.blocked_s);
    const double bytes = file_bytes(rank) - rank->mpi_io_bytes;
    if (rank->counters.accelerators || !(blocked_s > 0 && bytes > 0))
        return 0;
    const double paged = fmin(paged_bytes(rank), bytes);
    const double paging_s = fmin(paged / SLOWEST_STORAGE_BYTES_PER_S,
                                 over_window(rank, rank->counters.major_faults) * SLOWEST_FAULT_S);
    return fmin(blocked_s, paging_s + (bytes - paged) / SLOWEST_STORAGE_BYTES_PER_S);
}

bool find_blocked_io(struct evidence *evidence, struct finding *finding)
{
    const struct rank_figures *rank = evidence->figures->group.slowest;
    const struct charge charge = evidence_outside_mpi(evidence, find_file_wait_s);
    if (!evidence_charge(evidence, finding, charge, "file I/O"))
        return false;
    finding_blame_rank(finding, evidence->figures, rank);
    evidence_say_rank(&finding->claim, evidence, rank);
    sentence_add(&finding->claim, " is blocked outside MPI for %s and moves %s to or from storage",
                 units_duration(over_window(rank, rank->counters.blocked_s)).text,
                 units_size(file_bytes(rank)).text);
    evidence_say_held_up(&finding->claim, evidence, charge);
    sentence_add(&finding->advice, "Read and write less often, in larger pieces, from more ranks, "
                                   "or on faster storage (--view counters).");
    return true;
}

bool find_slow_startup(struct evidence *evidence, struct finding *finding)
{
    const struct figures *figures = evidence->figures;
    const double share = fraction(figures->startup_s, figures->elapsed_s);
    if (figures->state == RUN_RUNNING ||
        !(figures->startup_s >= SLOW_STARTUP_S && share >= SLOW_STARTUP_SHARE))
        return false;
    finding->cause = "start-up";
    finding->cost_s = figures->startup_s;
    sentence_add(&finding->claim,
                 "start-up costs %s (%.0f%% of the %s elapsed) before MPI_Init returns",
                 units_duration(figures->startup_s).text, 100 * share,
                 units_duration(figures->elapsed_s).text);
    sentence_add(&finding->advice,
                 "If MPI_Init itself is long (--view functions), check the launcher's PMI set-up; "
                 "otherwise look at what the program loads before it.");
    return true;
}
