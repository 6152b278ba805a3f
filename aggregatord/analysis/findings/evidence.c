#include "aggregatord/analysis/findings/evidence.h"

#include "aggregatord/analysis/figures/caps.h"
#include "aggregatord/analysis/findings/ending.h"
#include "aggregatord/analysis/model/membership.h"

#include <inttypes.h>

#define HEALTHY_EFFICIENCY 0.9
#define LEAST_COST_SHARE 0.03

int evidence_gather(struct evidence *evidence, const struct figures *figures,
                    const struct figures *whole, struct error *err)
{
    const struct costs costs = costs_of(figures);
    *evidence = (struct evidence){
        .figures = figures,
        .whole = whole,
        .costs = costs,
        .undisturbed = ending_is_undisturbed(whole, figures->group.wall_s),
        .unexplained_s = {[LOSS_COMPUTE] = costs.compute_s,
                          [LOSS_COUPLING] = costs.coupling_s + costs.turns_s,
                          [LOSS_IMBALANCE] = costs.imbalance_s,
                          [LOSS_MOVING] = costs.moving_s,
                          [LOSS_TRANSFER] = costs.transfer_s,
                          [LOSS_FILE] = costs.file_s,
                          [LOSS_UNKNOWN] = costs.unknown_s},
        .in_mpi_share = 1,
    };
    if (!costs.lead)
        return 0;
    return transfers_of(&evidence->transfers, &costs.pace, figures, err) == 0
               ? held_link_of(&evidence->held_link, &evidence->transfers, figures, err)
               : -1;
}

bool evidence_can_be_judged(const struct evidence *evidence)
{
    return evidence->costs.lead && evidence->undisturbed &&
           !evidence->figures->membership->bypassed &&
           evidence->figures->group.wall_s >= SHORTEST_JUDGED_S;
}

bool evidence_is_healthy(const struct evidence *evidence)
{
    return evidence->unexplained_s[LOSS_COMPUTE] >=
           HEALTHY_EFFICIENCY * evidence->figures->group.wall_s;
}

double evidence_percent(const struct evidence *evidence, double time_s)
{
    return 100 * fraction(time_s, evidence->figures->group.wall_s);
}

static bool is_notable(const struct evidence *evidence, double cost_s)
{
    return cost_s >= LEAST_COST_SHARE * evidence->figures->group.wall_s;
}

struct charge evidence_outside_mpi(const struct evidence *evidence,
                                   double (*lost_s)(const struct rank_figures *rank))
{
    const struct figures *figures = evidence->figures;
    const struct rank_figures *slowest = figures->group.slowest;
    double sum_s = 0;
    for (size_t r = 0; r < figures->group.ranks; r++)
        if (figures->ranks[r].program == slowest->program)
            sum_s += fmax(lost_s(&figures->ranks[r]), 0);
    const double own_s = fmax(lost_s(slowest), 0);
    const double shared_s = fmin(sum_s / evidence->costs.lead->group.ranks, own_s);
    return (struct charge){{[LOSS_COMPUTE] = shared_s, [LOSS_IMBALANCE] = own_s - shared_s}};
}

void evidence_inside_mpi(const struct evidence *evidence, struct charge *charge, double time_s)
{
    double mpi_s = 0;
    for (size_t loss = LOSS_MOVING; loss < LOSS_COUNT; loss++)
        mpi_s += evidence->unexplained_s[loss];
    const double share = fraction(time_s, fmax(mpi_s, evidence->figures->group.slowest->mpi_s));
    for (size_t loss = LOSS_MOVING; loss < LOSS_COUNT; loss++)
        charge->loss_s[loss] = share * evidence->unexplained_s[loss];
}

bool evidence_charge(struct evidence *evidence, struct finding *finding, struct charge charge,
                     const char *cause)
{
    double cost_s = 0;
    for (size_t loss = 0; loss < LOSS_COUNT; loss++) {
        charge.loss_s[loss] = fmin(fmax(charge.loss_s[loss], 0), evidence->unexplained_s[loss]);
        cost_s += charge.loss_s[loss];
    }
    if (!is_notable(evidence, cost_s))
        return false;
    for (size_t loss = 0; loss < LOSS_COUNT; loss++)
        evidence->unexplained_s[loss] -= charge.loss_s[loss];
    evidence->costliest_s = fmax(evidence->costliest_s, cost_s);
    finding->cause = cause;
    finding->cost_s = cost_s;
    sentence_add(&finding->claim, "%s costs %s (%.0f%% of the %s): ", cause,
                 units_duration(cost_s).text, evidence_percent(evidence, cost_s),
                 evidence->figures->region                ? "region"
                 : caps_leave_time_out(evidence->figures) ? "window"
                                                          : "run");
    return true;
}

bool evidence_charge_rest(struct evidence *evidence, struct finding *finding, enum loss loss,
                          const char *cause)
{
    struct charge charge = {{0}};
    charge.loss_s[loss] = evidence->unexplained_s[loss];
    return evidence_charge(evidence, finding, charge, cause);
}

bool evidence_is_remnant(const struct evidence *evidence, enum loss loss, double part_s)
{
    const double left_s = evidence->unexplained_s[loss];
    return left_s < part_s / 2 && left_s <= evidence->costliest_s;
}

void evidence_say_rank(struct sentence *sentence, const struct evidence *evidence,
                       const struct rank_figures *rank)
{
    sentence_add(sentence, "rank %" PRIu32 " on %s", rank->rank,
                 mention(evidence->figures->nodes[rank->node].name).text);
}

void evidence_say_pacesetter(struct sentence *sentence, const struct evidence *evidence)
{
    evidence_say_rank(sentence, evidence, evidence->costs.pace.setter);
    sentence_add(sentence, "%s", evidence->figures->group.ranks > 1 ? ", which waits least," : "");
}

void evidence_say_lead(struct sentence *sentence, const struct evidence *evidence)
{
    if (evidence->figures->program_count > 1)
        sentence_add(sentence, " in %s", mention(evidence->costs.lead->name).text);
}

void evidence_say_held_up(struct sentence *sentence, const struct evidence *evidence,
                          struct charge charge)
{
    if (is_notable(evidence, fmin(charge.loss_s[LOSS_IMBALANCE], evidence->costs.imbalance_s)))
        sentence_add(sentence, ", which makes it the slowest rank");
}
