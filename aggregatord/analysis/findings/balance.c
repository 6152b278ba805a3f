/* balance.c - some ranks, nodes or programs compute while the others wait. */
#include "aggregatord/analysis/findings/kinds.h"

bool find_slow_node(struct evidence *evidence, struct finding *finding)
{
    const struct figures *figures = evidence->figures;
    const struct program_figures *lead = evidence->costs.lead;
    const struct slow_nodes *slow = &lead->slow_nodes;
    if (slow->count == 0)
        return false;
    const struct charge charge = {
        {[LOSS_IMBALANCE] = slow->compute_s - costs_mean_s(&lead->group)}};
    if (!evidence_charge(evidence, finding, charge, "a slow node"))
        return false;
    finding_blame_node(finding, figures->nodes[slow->node].name);
    const struct mention name = mention(figures->nodes[slow->node].name);
    sentence_add(&finding->claim, "the median rank");
    evidence_say_lead(&finding->claim, evidence);
    sentence_add(&finding->claim, " computes for %s on %s against %s on the other node%s",
                 units_duration(slow->compute_s).text, name.text,
                 units_duration(slow->others_compute_s).text, plural(slow->others));
    if (slow->count > 1)
        sentence_add(&finding->claim, ", %u of which %s slow too", slow->count - 1,
                     slow->count > 2 ? "are" : "is");
    sentence_add(&finding->advice,
                 "Run again without %s. If another node is then slow, it is given more work; if "
                 "none is, have its clock speed, memory and other load checked (--view nodes).",
                 name.text);
    return true;
}

bool find_imbalance(struct evidence *evidence, struct finding *finding)
{
    const bool rest = evidence_is_remnant(evidence, LOSS_IMBALANCE, evidence->costs.imbalance_s);
    if (!evidence_charge_rest(evidence, finding, LOSS_IMBALANCE,
                              rest ? "other load imbalance" : "load imbalance"))
        return false;
    finding_blame_rank(finding, evidence->figures, evidence->figures->group.slowest);
    const struct group_figures *lead = &evidence->costs.lead->group;
    evidence_say_rank(&finding->claim, evidence, evidence->figures->group.slowest);
    sentence_add(&finding->claim, " computes for %s against a mean of %s",
                 units_duration(lead->slowest_compute_s).text,
                 units_duration(costs_mean_s(lead)).text);
    evidence_say_lead(&finding->claim, evidence);
    sentence_add(&finding->claim, ", and the rest wait for it");
    sentence_add(&finding->advice,
                 "Spread the work more evenly; --view ranks shows which ranks have more of it.");
    return true;
}

bool find_moving_straggler(struct evidence *evidence, struct finding *finding)
{
    const bool is_partial = figures_are_partial(evidence->figures);
    if (!evidence_charge_rest(evidence, finding, LOSS_MOVING,
                              is_partial ? "waiting for other ranks" : "a moving straggler"))
        return false;
    if (!is_partial) {
        sentence_add(&finding->claim, "the slowest rank");
        evidence_say_lead(&finding->claim, evidence);
        sentence_add(&finding->claim, " keeps changing, so ");
    }
    sentence_add(&finding->claim, "even ");
    evidence_say_pacesetter(&finding->claim, evidence);
    sentence_add(&finding->claim, " waits that long while others compute");
    sentence_add(&finding->advice, "Look for work that moves between ranks or that they do in "
                                   "turn, and for the calls in which they wait (--view paths).");
    return true;
}

bool find_coupling(struct evidence *evidence, struct finding *finding)
{
    const struct costs *costs = &evidence->costs;
    if (evidence->figures->program_count < 2 ||
        !evidence_charge_rest(evidence, finding, LOSS_COUPLING, "waiting between programs"))
        return false;
    if (costs->turns_s > costs->coupling_s) {
        sentence_add(&finding->claim, "they take turns, and %s computes for only %s",
                     mention(costs->busiest->name).text,
                     units_duration(costs_mean_s(&costs->busiest->group)).text);
        sentence_add(&finding->advice, "Let them compute at the same time, for example by "
                                       "exchanging the previous step's data (--view programs).");
        return true;
    }
    const struct mention busiest = mention(costs->busiest->name);
    const struct mention lightest = mention(costs->lightest->name);
    sentence_add(&finding->claim, "%s computes for %s a rank and %s for only %s", busiest.text,
                 units_duration(costs_mean_s(&costs->busiest->group)).text, lightest.text,
                 units_duration(costs_mean_s(&costs->lightest->group)).text);
    sentence_add(&finding->advice, "Move ranks from %s to %s (--view programs).", lightest.text,
                 busiest.text);
    return true;
}
