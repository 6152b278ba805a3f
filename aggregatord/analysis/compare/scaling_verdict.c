#include "aggregatord/analysis/compare/scaling_verdict.h"

#include "aggregatord/analysis/compare/phrases.h"
#include "aggregatord/analysis/compare/scaling.h"
#include "aggregatord/analysis/compare/scaling_functions.h"

#include <math.h>
#include <string.h>

#define SAME_WORK 0.1
#define FEWEST_STEPS 10 /* collectives of a rank; fewer may be a difference in the set-up */

static void say_speedup(struct sentence *out, const struct side *smaller, const struct side *larger)
{
    const double speedup = smaller->wall_s / larger->wall_s;
    sentence_add(out, speedup >= 1 ? "%s ran %s as fast as %s" : "%s took %s as long as %s",
                 phrase_run_on(larger->called.text, larger->ranks).text,
                 phrase_times(fmax(speedup, 1 / speedup)).text,
                 phrase_run_on(smaller->called.text, smaller->ranks).text);
}

/* The function of the program that has most of the loss, or NULL. */
static const char *leading_hotspot(const struct side *smaller, const struct side *larger,
                                   const struct change *gap)
{
    const struct scaling_functions functions = scaling_functions_of(smaller, larger);
    for (const struct scaling_function *at = functions.rows; at < functions.rows + functions.count;
         at++)
        if (strcmp(at->kind, "code") == 0 &&
            at->lost_s > LEADING_FUNCTION * gap->difference_s * gap->work_ratio)
            return at->name;
    return NULL;
}

static const char *words_for_limit(enum cause cause, const struct scaling *scaling)
{
    if (cause == CAUSE_COMPUTE)
        return "extra compute";
    /* The POP metrics count it against communication, so the factors alone would contradict us. */
    if (cause == CAUSE_IMBALANCE && scaling->load_balance > scaling->communication_efficiency)
        return "imbalance that moves between ranks";
    return phrase_cause(cause);
}

static void say_limit(struct sentence *out, const struct side *smaller, const struct side *larger,
                      const struct scaling *scaling)
{
    const struct change *gap = &scaling->gap;
    const enum cause first = scaling->limit, second = change_cause(gap, first);
    sentence_add(out, "; what limits the scaling is %s", words_for_limit(first, scaling));
    if (first == CAUSE_SHARED_CORE) {
        phrase_whose_core(out, larger);
        return;
    }
    const char *function = first == CAUSE_COMMUNICATION
                               ? phrase_leading_function(smaller, larger, gap)
                               : leading_hotspot(smaller, larger, gap);
    const double pct = 100 * gap->part_s[first] / gap->difference_s;
    const bool is_shared = round(pct) < 100 && second != CAUSE_COUNT;
    if (is_shared)
        sentence_add(out, " (%.0f%% of the loss)", pct);
    if (function)
        sentence_add(out, ", mostly in %s", mention(function).text);
    if (is_shared && gap->part_s[second] / gap->part_s[first] >= SECOND_CAUSE)
        sentence_add(out, ", and then %s (%.0f%%)", words_for_limit(second, scaling),
                     100 * gap->part_s[second] / gap->difference_s);
}

/* Signs that the efficiency is not that of one problem on cores of its own. */
static void say_doubts(struct sentence *out, const struct side *smaller, const struct side *larger,
                       const struct scaling *scaling)
{
    const double few = smaller->collective_calls / smaller->ranks;
    const double many = larger->collective_calls / larger->ranks;
    if (scaling->limit == CAUSE_COMPUTE && larger->compute_s > (1 - SAME_WORK) * smaller->compute_s)
        sentence_add(out, ". If instead the problem grew with the ranks, the efficiency is %.0f%%",
                     100 * scaling->speedup);
    if (fabs(few - many) >= FEWEST_STEPS && differ_by(few, many, SAME_WORK))
        sentence_add(out, ". The work may differ: a rank's collective calls went from %.0f to %.0f",
                     few, many);
    const struct side *crowded = scaling_is_crowded(smaller) ? smaller : larger;
    if (scaling_is_crowded(crowded) && (crowded == smaller || scaling->limit != CAUSE_SHARED_CORE))
        sentence_add(out,
                     ". A rank of %s waited for a core for %.0f%% of the time, which distorts "
                     "these figures",
                     crowded->called.text, 100 * crowded->core_wait_s / crowded->wall_s);
}

static void say_efficiency(struct sentence *out, const struct side *smaller,
                           const struct side *larger, const struct scaling *scaling)
{
    const struct change *gap = &scaling->gap;
    sentence_add(out, ", an efficiency of %.*f%% if both solved the same problem",
                 scaling->efficiency < 0.1, 100 * scaling->efficiency);
    if (!gap->significant)
        sentence_add(out, "; that is %s from perfect scaling, too little to mean anything",
                     units_duration(fabs(gap->difference_s) * gap->work_ratio).text);
    else if (gap->difference_s < 0)
        sentence_add(out, "; that is better than in proportion to the ranks");
    else if (scaling->limit == CAUSE_COUNT)
        sentence_add(out, "; without a load balance for both, the cause cannot be told");
    else
        say_limit(out, smaller, larger, scaling);
    say_doubts(out, smaller, larger, scaling);
}

struct sentence scaling_verdict(const struct side *a, const struct side *b)
{
    const struct side *smaller = a->ranks < b->ranks ? a : b, *larger = smaller == a ? b : a;
    const struct scaling scaling = scaling_of(smaller, larger);
    struct sentence out = {""};
    say_speedup(&out, smaller, larger);
    if (isnan(scaling.efficiency))
        sentence_add(&out, "; the scaling cannot be told, since %s", scaling.reason.text);
    else
        say_efficiency(&out, smaller, larger, &scaling);
    sentence_add(&out, ".");
    return out;
}
