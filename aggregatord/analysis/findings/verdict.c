#include "aggregatord/analysis/findings/verdict.h"

#include "aggregatord/analysis/figures/caps.h"
#include "aggregatord/analysis/figures/functions.h"
#include "aggregatord/analysis/model/membership.h"

#include <inttypes.h>
#include <string.h>

static void say_healthy(struct sentence *verdict, const struct evidence *evidence)
{
    const struct costs *costs = &evidence->costs;
    const struct figures *figures = evidence->figures;
    const double share = evidence_percent(evidence, costs->compute_s);
    if (figures->group.ranks == 1) {
        sentence_add(verdict, "compute sets the pace: ");
        evidence_say_rank(verdict, evidence, figures->group.slowest);
        sentence_add(verdict, " computes for %.0f%% of the time", share);
        return;
    }
    /* Any rank that is left out may be the one that holds up the run. */
    sentence_add(verdict,
                 "%s: the %sranks compute for %.0f%% of the time, with a load balance of %.2f",
                 figures_are_partial(figures) ? "compute sets the pace"
                                              : "the run is healthy and compute sets its pace",
                 costs->idle ? "working " : "", share, costs->lead->group.load_balance);
    evidence_say_lead(verdict, evidence);
    if (costs->idle)
        sentence_add(verdict, ", while %s mostly waits, as a server does",
                     mention(costs->idle->name).text);
}

static void say_unexplained(struct sentence *verdict, const struct evidence *evidence)
{
    const double unknown_s = evidence->unexplained_s[LOSS_UNKNOWN];
    const double lost_s = evidence->figures->group.wall_s - evidence->unexplained_s[LOSS_COMPUTE];
    if (unknown_s < lost_s / 2) {
        sentence_add(
            verdict,
            "the ranks compute for %.0f%% of the time, and no one cause has much of the rest",
            evidence_percent(evidence, evidence->costs.compute_s));
        return;
    }
    sentence_add(verdict, "what limits the run cannot be told: ");
    evidence_say_rank(verdict, evidence, evidence->figures->group.slowest);
    sentence_add(verdict, " is in MPI for %.0f%% of the time with no known cause",
                 evidence_percent(evidence, unknown_s));
}

/* A cost does not lead the verdict if there is little to gain, or more may lie in unknown time. */
static bool leads(const struct finding *finding, const struct evidence *evidence)
{
    return isnan(finding->cost_s) || strcmp(finding->kind, "slow_startup") == 0 ||
           (!evidence_is_healthy(evidence) &&
            finding->cost_s >= evidence->unexplained_s[LOSS_UNKNOWN]);
}

static void say_no_finding(struct sentence *verdict, const struct evidence *evidence)
{
    const struct group_figures *group = &evidence->figures->group;
    const uint32_t silent = functions_silent_ranks(evidence->figures);
    if (!is_collected(group))
        sentence_add(verdict, "nothing was collected, so there is nothing to judge");
    else if (group->wall_s < SHORTEST_JUDGED_S)
        sentence_add(verdict, "the %s measured%s are too short to judge",
                     units_duration(group->wall_s).text,
                     evidence->figures->region ? "" : " after MPI_Init");
    else if (evidence->figures->membership->bypassed)
        sentence_add(verdict,
                     "what limits the run cannot be told, because some MPI calls were not seen");
    else if (silent > 0)
        sentence_add(
            verdict,
            "what limits the run cannot be told, because no MPI call was seen in %s rank%s",
            units_count(silent).text, plural(silent));
    else if (group->paused_differently)
        sentence_add(verdict,
                     "the ranks are in MPI for %.0f%% of the time, but were paused too differently "
                     "to be compared",
                     group->mpi_pct);
    else if (group->may_idle)
        sentence_add(verdict, "what limits the run cannot be told, because ranks were idle outside "
                              "MPI, here or in other parts of the run");
    else if (evidence->costs.lead && evidence_is_healthy(evidence))
        say_healthy(verdict, evidence);
    else if (evidence->costs.lead)
        say_unexplained(verdict, evidence);
    else if (group->works_elsewhere)
        sentence_add(verdict, "what limits the run cannot be told, because the main threads only "
                              "communicate while other threads run");
    else if (group->slowest || group_hides_waits(group))
        sentence_add(verdict, "what limits the run cannot be told, because threads other than the "
                              "main one make most of the MPI calls");
    else
        sentence_add(verdict,
                     "the ranks are in MPI for %.0f%% of the time, but there is too little "
                     "%s to compare them",
                     group->mpi_pct,
                     group->capped_ranks > 0 ? "time before the cap" : "compute time");
}

/* How a run ended after its cap takes nothing from what the window showed. */
static void say_until_cap(struct findings *findings, const struct evidence *evidence)
{
    size_t row = 0;
    while (row < findings->count && isnan(findings->rows[row].cost_s))
        row++;
    sentence_add(&findings->verdict, "; until the cap, ");
    if (row < findings->count && leads(&findings->rows[row], evidence))
        sentence_add(&findings->verdict, "%s", findings->rows[row].claim.text);
    else
        say_no_finding(&findings->verdict, evidence);
}

void verdict_give(struct findings *findings, const struct evidence *evidence)
{
    struct sentence *verdict = &findings->verdict;
    const bool ending = findings->count > 0 && isnan(findings->rows[0].cost_s);
    const struct figures *figures = ending ? evidence->whole : evidence->figures;
    const bool capped = evidence->figures->group.capped_ranks == evidence->figures->group.ranks;
    if (capped && !ending)
        sentence_add(verdict, "until the cap, ");
    else if (figures->state == RUN_RUNNING && !ending)
        sentence_add(verdict, "so far, ");
    if (figures->region)
        sentence_add(verdict, "in region %" PRIu32 ", ", figures->region);
    if (figures_are_partial(figures))
        sentence_add(verdict, "going by the %s of %s ranks %s, ",
                     units_count(figures->group.ranks).text, units_count(figures->world_size).text,
                     figures->group.ranks < figures->ranks_seen ? "selected" : "that reported");
    if (findings->count > 0 && leads(&findings->rows[0], evidence))
        sentence_add(verdict, "%s", findings->rows[0].claim.text);
    else
        say_no_finding(verdict, evidence);
    if (capped && ending && evidence->undisturbed)
        say_until_cap(findings, evidence);
    sentence_finish(verdict);
}
