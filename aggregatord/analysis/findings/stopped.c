/* stopped.c - the finding of a rank that was stopped while others ran on, as under a debugger. */
#include "aggregatord/analysis/findings/ending.h"

#include "aggregatord/analysis/findings/kinds.h"

/* The ranks of a suspended job stop one by one, and the ends of each stop are estimates. */
#define LEAST_DIFFERENCE_S 0.3
#define LEAST_SHARE 0.05

static const struct rank_figures *longest_stopped(const struct figures *whole)
{
    const struct rank_figures *longest = whole->ranks;
    for (size_t r = 1; r < whole->group.ranks; r++)
        longest = whole->ranks[r].suspended_s > longest->suspended_s ? &whole->ranks[r] : longest;
    return longest;
}

/* A rank that ran on lost no more than its time in MPI. */
double ending_stopped_alone_s(const struct figures *whole)
{
    const double stopped_s = whole->group.suspended_s > 0 ? longest_stopped(whole)->suspended_s : 0;
    double alone_s = 0;
    for (const struct rank_figures *rank = whole->ranks; rank < whole->ranks + whole->group.ranks;
         rank++)
        if (!rank->is_stopped)
            alone_s = fmax(alone_s, fmin(stopped_s - rank->suspended_s, rank->mpi_s));
    return alone_s >= fmax(LEAST_DIFFERENCE_S, LEAST_SHARE * whole->group.wall_s) ? alone_s : 0;
}

bool find_stopped(struct evidence *evidence, struct finding *finding)
{
    const struct figures *whole = evidence->whole;
    const double alone_s = ending_stopped_alone_s(whole);
    if (alone_s == 0 || whole->hang)
        return false;
    const struct rank_figures *rank = longest_stopped(whole);
    finding->cause = "a stopped rank";
    finding->cost_s = alone_s;
    finding_blame_rank(finding, whole, rank);
    sentence_add(&finding->claim,
                 "a stopped rank costs %s: rank %u on %s was held by a signal, a freezer or a "
                 "debugger while others ran on",
                 units_duration(alone_s).text, rank->rank,
                 mention(whole->nodes[rank->node].name).text);
    sentence_add(&finding->advice, "Their time in MPI includes their wait for it, so judge the "
                                   "program by an undisturbed run.");
    return true;
}
