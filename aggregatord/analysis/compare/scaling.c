#include "aggregatord/analysis/compare/scaling.h"

#include <math.h>

#define CROWDED 0.1 /* of the wall time */
/* A rank without a core keeps the others waiting, so a part of a loss stands for more of it. */
#define CORE_LIMIT 0.25

bool sides_differ_in_ranks(const struct side *a, const struct side *b)
{
    return differ_by(a->ranks, b->ranks, 0);
}

static const char *shortcoming_of(const struct side *side)
{
    if (side_is(side, "running"))
        return "is still running";
    if (!side_is(side, "finished"))
        return "did not finish";
    if (side->cap)
        return "was capped";
    if (!side_is_whole(side))
        return "was collected for only a part of its time";
    if (side->ranks_seen != side->ranks)
        return "has figures for only some of its ranks";
    return side->wall_s > 0 && side->ranks > 0 ? NULL : "has no measured time";
}

bool scaling_can_time(const struct side *side)
{
    return !shortcoming_of(side);
}

bool scaling_is_crowded(const struct side *side)
{
    return side->core_wait_s > CROWDED * side->wall_s;
}

/* Empty if there is none. */
static struct sentence obstacle_to(const struct side *smaller, const struct side *larger)
{
    struct sentence reason = {""};
    const struct side *partial = shortcoming_of(larger) ? larger : smaller;
    if (shortcoming_of(partial))
        sentence_add(&reason, "%s %s", partial->called.text, shortcoming_of(partial));
    else if (!sides_share_program_names(smaller, larger))
        sentence_add(&reason, "%s and %s ran different programs", smaller->called.text,
                     larger->called.text);
    else if (differ_by(smaller->threads, larger->threads, 0))
        sentence_add(&reason, "a rank has %.0f OpenMP thread%s in %s and %.0f in %s",
                     smaller->threads, smaller->threads == 1 ? "" : "s", smaller->called.text,
                     larger->threads, larger->called.text);
    return reason;
}

static bool has_balance(const struct side *side)
{
    return side->load_balance > 0 && side->communication_efficiency > 0;
}

static enum cause limit_of(const struct change *gap, const struct side *larger)
{
    if (!gap->significant || gap->difference_s < 0)
        return CAUSE_COUNT;
    if (scaling_is_crowded(larger) &&
        gap->part_s[CAUSE_SHARED_CORE] > CORE_LIMIT * gap->difference_s)
        return CAUSE_SHARED_CORE;
    return change_cause(gap, CAUSE_COUNT);
}

/* The time of all ranks in the work that the load balance counts. */
static double useful_s(const struct side *side)
{
    return side->ranks * side->wall_s * side->load_balance * side->communication_efficiency;
}

struct scaling scaling_of(const struct side *smaller, const struct side *larger)
{
    struct scaling scaling = {.speedup = NAN,
                              .efficiency = NAN,
                              .load_balance = NAN,
                              .communication_efficiency = NAN,
                              .computation_scalability = NAN,
                              .limit = CAUSE_COUNT,
                              .reason = obstacle_to(smaller, larger)};
    if (*scaling.reason.text)
        return scaling;
    const double share = smaller->ranks / larger->ranks;
    scaling.speedup = smaller->wall_s / larger->wall_s;
    scaling.efficiency = scaling.speedup * share;
    scaling.gap = change_of_whole_runs(smaller, larger, share);
    if (!has_balance(smaller) || !has_balance(larger)) {
        sentence_add(&scaling.reason, "the load balance of %s is unknown",
                     (has_balance(larger) ? smaller : larger)->called.text);
        return scaling;
    }
    scaling.load_balance = larger->load_balance / smaller->load_balance;
    scaling.communication_efficiency =
        larger->communication_efficiency / smaller->communication_efficiency;
    scaling.computation_scalability = useful_s(smaller) / useful_s(larger);
    scaling.limit = limit_of(&scaling.gap, larger);
    return scaling;
}
