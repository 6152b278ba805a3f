/* openmp.c - a rank computes while some of its threads do not. */
#include "aggregatord/analysis/figures/blocked.h"
#include "aggregatord/analysis/findings/kinds.h"

/* What would be saved if all threads shared the serial work. */
static double serial_loss_s(const struct rank_figures *rank)
{
    if (!(rank->openmp.threads > 1))
        return 0;
    const double stalled_s = find_core_wait_s(rank) + blocked_file_s(rank) + rank->blocked.asleep_s;
    return (rank->openmp.serial_s - stalled_s) * (1 - 1 / rank->openmp.threads);
}

bool find_openmp_serial(struct evidence *evidence, struct finding *finding)
{
    const struct rank_figures *rank = evidence->figures->group.slowest;
    const struct charge charge = evidence_outside_mpi(evidence, serial_loss_s);
    if (!evidence_charge(evidence, finding, charge, "serial code between OpenMP regions"))
        return false;
    finding_blame_rank(finding, evidence->figures, rank);
    evidence_say_rank(&finding->claim, evidence, rank);
    sentence_add(&finding->claim, " computes for %s on one of its %.0f threads",
                 units_duration(rank->openmp.serial_s).text, rank->openmp.threads);
    evidence_say_held_up(&finding->claim, evidence, charge);
    sentence_add(&finding->advice,
                 "Run more ranks with fewer threads each, or make that code parallel too.");
    return true;
}

/* Threads that idle while the main one is in MPI are charged to MPI. */
static double idle_threads_s(const struct rank_figures *rank)
{
    const struct openmp_figures *openmp = &rank->openmp;
    const double in_mpi_s = fmax(openmp->serial_s + openmp->parallel_s - rank->compute_s, 0);
    return openmp->imbalance_s - in_mpi_s - find_core_wait_s(rank);
}

bool find_openmp_imbalance(struct evidence *evidence, struct finding *finding)
{
    const struct rank_figures *rank = evidence->figures->group.slowest;
    const struct charge charge = evidence_outside_mpi(evidence, idle_threads_s);
    if (!evidence_charge(evidence, finding, charge, "imbalance among OpenMP threads"))
        return false;
    finding_blame_rank(finding, evidence->figures, rank);
    sentence_add(&finding->claim, "the mean thread of ");
    evidence_say_rank(&finding->claim, evidence, rank);
    sentence_add(&finding->claim, " idles for %s of the %s in parallel regions",
                 units_duration(rank->openmp.imbalance_s).text,
                 units_duration(rank->openmp.parallel_s).text);
    sentence_add(&finding->advice, "Try schedule(dynamic) or schedule(guided) on uneven loops, or "
                                   "more ranks with fewer threads each.");
    return true;
}
