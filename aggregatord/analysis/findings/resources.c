/* resources.c - the ranks wait for the machine: for a core, for storage, in a sleep, or to be
 * started. */
#include "aggregatord/analysis/figures/blocked.h"
#include "aggregatord/analysis/findings/kinds.h"

#include <inttypes.h>

#define HELPED_SHARE 0.05
#define ALIKE_SHARE 0.1
#define STARVED_SHARE 0.5
#define SLOW_STARTUP_S 10.0
#define SLOW_STARTUP_SHARE 0.2

/* The kernel does not say where a thread waited, so we go by where it was ready to run. */
double find_core_wait_s(const struct rank_figures *rank)
{
    const double asleep_s = blocked_over_window(rank, rank->counters.blocked_max_s);
    const double ready_s = isnan(asleep_s) ? 0 : fmax(rank->compute_s - asleep_s, 0);
    const double wait_s = blocked_over_window(rank, rank->counters.core_wait_s);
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

/* While another rank lacks its core outside MPI, the slowest waits as for a straggler. */
static double others_core_wait_s(const struct evidence *evidence)
{
    const struct figures *figures = evidence->figures;
    double most_s = 0;
    for (const struct rank_figures *rank = figures->ranks;
         rank < figures->ranks + figures->group.ranks; rank++)
        if (rank != figures->group.slowest && rank->program == figures->group.slowest->program)
            most_s = fmax(most_s, find_core_wait_s(rank));
    return most_s;
}

bool find_shared_core(struct evidence *evidence, struct finding *finding)
{
    const struct rank_figures *rank = evidence->figures->group.slowest;
    const double wait_s = blocked_over_window(rank, rank->counters.core_wait_s);
    struct charge charge = evidence_outside_mpi(evidence, find_core_wait_s);
    evidence_inside_mpi(evidence, &charge, wait_s - find_core_wait_s(rank));
    charge.loss_s[LOSS_MOVING] += fmin(others_core_wait_s(evidence), wait_s);
    const bool crowded = is_crowded(&rank->counters.binding);
    if (!evidence_charge(evidence, finding, charge,
                         crowded ? "sharing a core" : "waiting for a core"))
        return false;
    finding_blame_rank(finding, evidence->figures, rank);
    evidence_say_rank(&finding->claim, evidence, rank);
    sentence_add(&finding->claim, " waits %s for its turn to run", units_duration(wait_s).text);
    if (finding->cost_s > wait_s)
        sentence_add(&finding->claim, ", and %s for others that do",
                     units_duration(finding->cost_s - wait_s).text);
    say_rivals(finding, &rank->counters.binding);
    if (evidence->costs.transfer_s > 0)
        evidence->in_mpi_share =
            evidence->unexplained_s[LOSS_TRANSFER] / evidence->costs.transfer_s;
    evidence->starved = finding->cost_s > STARVED_SHARE * evidence->figures->group.wall_s;
    if (evidence->starved)
        sentence_add(&finding->advice, " Until then, wait and transfer times say little.");
    evidence_say_held_up(&finding->claim, evidence, charge);
    return true;
}

bool find_blocked_io(struct evidence *evidence, struct finding *finding)
{
    const struct rank_figures *rank = evidence->figures->group.slowest;
    const struct charge charge = evidence_outside_mpi(evidence, blocked_file_s);
    if (!evidence_charge(evidence, finding, charge, "file I/O"))
        return false;
    finding_blame_rank(finding, evidence->figures, rank);
    evidence_say_rank(&finding->claim, evidence, rank);
    sentence_add(&finding->claim, " is blocked outside MPI for %s and moves %s to or from storage",
                 units_duration(blocked_over_window(rank, rank->counters.blocked_s)).text,
                 units_size(blocked_file_bytes(rank)).text);
    evidence_say_held_up(&finding->claim, evidence, charge);
    sentence_add(&finding->advice, "Read and write less often, in larger pieces, from more ranks, "
                                   "or on faster storage (--view counters).");
    return true;
}

/* Where other threads work, the main one may be waiting for one of them that lacks a core. */
static double holding_sleep_s(const struct rank_figures *rank)
{
    const struct blocked_figures *blocked = &rank->blocked;
    const bool preempted =
        calls_are_delegated(rank->calls, rank->other_thread_calls, blocked->progress_calls) &&
        rank->counters.involuntary_switches > rank->counters.voluntary_switches;
    if (preempted || blocked->helped_s > HELPED_SHARE * blocked->asleep_s)
        return 0;
    return blocked->asleep_s - blocked->idle_s;
}

bool find_blocked(struct evidence *evidence, struct finding *finding)
{
    const struct rank_figures *rank = evidence->figures->group.slowest;
    const struct charge charge = evidence_outside_mpi(evidence, holding_sleep_s);
    if (!evidence_charge(evidence, finding, charge, "being blocked outside MPI"))
        return false;
    if (charge.loss_s[LOSS_IMBALANCE] > ALIKE_SHARE * holding_sleep_s(rank) ||
        evidence->figures->group.ranks == 1)
        finding_blame_rank(finding, evidence->figures, rank);
    evidence_say_rank(&finding->claim, evidence, rank);
    sentence_add(&finding->claim, " does not run for %s of its %s outside MPI",
                 units_duration(rank->blocked.asleep_s).text, units_duration(rank->compute_s).text);
    evidence_say_held_up(&finding->claim, evidence, charge);
    sentence_add(&finding->advice,
                 "Look for a sleep, a lock, a pipe, a child process or a device that it waits for, "
                 "or for many small file operations (--view counters).");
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
