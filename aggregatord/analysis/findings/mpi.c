/* mpi.c - the ranks that set the pace are moving data, or reading and writing files. */
#include "aggregatord/analysis/figures/functions.h"
#include "aggregatord/analysis/findings/kinds.h"

static bool charge_transfers(struct evidence *evidence, struct finding *finding,
                             enum transfer_size size, const char *cause)
{
    const struct transfer_kind *kind = &evidence->transfers.of[size];
    const double all_s = evidence->costs.transfer_s * evidence->in_mpi_share;
    const double time_s =
        all_s * kind->share - (size == TRANSFER_LARGE ? evidence->slow_link_s : 0);
    if (!evidence_charge(evidence, finding, (struct charge){{[LOSS_TRANSFER] = time_s}}, cause))
        return false;
    sentence_add(&finding->claim, "that is how long ");
    evidence_say_pacesetter(&finding->claim, evidence);
    if (kind->mean_bytes >= 1)
        sentence_add(&finding->claim, " takes to move messages of %s on average",
                     units_size(kind->mean_bytes).text);
    else
        sentence_add(&finding->claim, " takes for calls that move next to no data");
    sentence_add(&finding->claim, ", above all in %s", function_row(kind->function).name);
    return true;
}

/* Some functions have a better remedy than that of their messages' size. */
static void advise(struct finding *finding, uint32_t function, const char *otherwise)
{
    const char *advice =
        function_class(function) == CLASS_MANAGEMENT
            ? "Create communicators and windows once, and reuse them (--view paths)."
        : function == FUNCTION_Barrier ? "Drop the barriers that nothing needs (--view paths)."
        : function_has(function, TRAIT_POLL)
            ? "Test less often, and send fewer, larger messages (--view paths)."
            : otherwise;
    sentence_add(&finding->advice, "%s", advice);
}

bool find_bandwidth(struct evidence *evidence, struct finding *finding)
{
    if (!charge_transfers(evidence, finding, TRANSFER_LARGE, "limited bandwidth"))
        return false;
    sentence_add(&finding->advice,
                 "Send less, overlap it with compute, or put the ranks that exchange most on one "
                 "node (--view peers); --view interconnects shows how full the links are.");
    return true;
}

bool find_latency(struct evidence *evidence, struct finding *finding)
{
    const bool is_barrier = evidence->transfers.of[TRANSFER_SMALL].function == FUNCTION_Barrier;
    if (!charge_transfers(evidence, finding, TRANSFER_SMALL,
                          is_barrier ? "synchronisation" : "the latency of small messages"))
        return false;
    advise(finding, evidence->transfers.of[TRANSFER_SMALL].function,
           "Pack them into fewer, larger ones, or use fewer ranks; --view paths shows where they "
           "are sent.");
    return true;
}

bool find_communication(struct evidence *evidence, struct finding *finding)
{
    if (!charge_transfers(evidence, finding, TRANSFER_MIDDLING, "communication"))
        return false;
    advise(finding, evidence->transfers.of[TRANSFER_MIDDLING].function,
           "Send less or in fewer messages (--view sizes), overlap it with compute, or use fewer "
           "ranks.");
    return true;
}

/* The others may wait for a rank that writes, so this one need not be the slowest. */
bool find_mpi_io(struct evidence *evidence, struct finding *finding)
{
    const struct figures *figures = evidence->figures;
    const struct rank_figures *most = figures->group.slowest;
    for (size_t r = 0; r < figures->group.ranks; r++)
        if (figures->ranks[r].split.file_s > most->split.file_s)
            most = &figures->ranks[r];
    if (!evidence_charge_rest(evidence, finding, LOSS_FILE, "MPI file I/O"))
        return false;
    finding_blame_rank(finding, figures, most);
    evidence_say_rank(&finding->claim, evidence, most);
    sentence_add(&finding->claim, " reads and writes for %s, and moves %s at %s",
                 units_duration(most->split.file_s).text, units_size(most->mpi_io_bytes).text,
                 units_rate(ratio(most->mpi_io_bytes, most->split.file_s)).text);
    if (finding->cost_s > 1.05 * most->split.file_s)
        sentence_add(&finding->claim, ", and waits for others that do");
    sentence_add(&finding->advice, "Try fewer, larger, collective reads and writes, and check the "
                                   "file's striping (--view functions).");
    return true;
}
