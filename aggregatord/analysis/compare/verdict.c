#include "aggregatord/analysis/compare/verdict.h"

#include "aggregatord/analysis/compare/phrases.h"
#include "aggregatord/analysis/compare/scaling.h"
#include "aggregatord/analysis/compare/scaling_verdict.h"

#include <math.h>
#include <string.h>

#define SAME_WINDOW 0.02
#define HOUR_S 3600.0

static const char *network_of(const struct side *side)
{
    return side->interconnect ? side->interconnect : "an unknown network";
}

/* With the network, where that sets the runs apart and the name does not say it. */
static struct sentence name_of(const struct side *side, const struct side *other)
{
    struct sentence name = {""};
    sentence_add(&name, "%s", side->called.text);
    if (strcmp(network_of(side), network_of(other)) != 0 && !strstr(name.text, network_of(side)))
        sentence_add(&name, " on %s", mention(network_of(side)).text);
    return name;
}

static void say_obstacle(struct sentence *out, const struct side *side, const struct change *change)
{
    static const char *const reasons[] = {
        [OBSTACLE_NO_TIME] = "one of them has no measured time",
        [OBSTACLE_LOST] = "a node went silent, so some of the work was not counted",
        [OBSTACLE_SIZE] = "their sizes differ, so their calls and bytes do not measure the same",
        [OBSTACLE_MISSING_RANKS] = "they differ in how many ranks reported",
        [OBSTACLE_PROGRAMS] =
            "their programs differ, so their calls and bytes do not measure the same",
        [OBSTACLE_LITTLE_WORK] = "there are too few collectives and messages to measure work by",
        [OBSTACLE_DISAGREEMENT] = "the measures of work disagree",
    };
    sentence_add(out, " cannot be compared: %s%s",
                 change->obstacle == OBSTACLE_NO_TIME ? "" : "they are not both whole runs, and ",
                 reasons[change->obstacle]);
    if (change->obstacle == OBSTACLE_DISAGREEMENT)
        sentence_add(out, " (%s has %s the collectives but %s the payload)", side->called.text,
                     phrase_times(change->collectives_ratio).text,
                     phrase_times(change->payload_ratio).text);
}

static void say_gap(struct sentence *out, const struct side *base, const struct side *side,
                    const struct change *change)
{
    const struct side *slow = change->time_ratio > 1 ? side : base;
    const struct side *fast = slow == side ? base : side;
    const struct sentence slower = name_of(slow, fast), faster = name_of(fast, slow);
    const struct quantity factor = phrase_times(fmax(change->time_ratio, 1 / change->time_ratio));
    if (change->basis == BASIS_WHOLE_RUN && slow == side)
        sentence_add(out, "%s took %s as long as %s", slower.text, factor.text, faster.text);
    else if (change->basis == BASIS_WHOLE_RUN)
        sentence_add(out, "%s ran %s as fast as %s", faster.text, factor.text, slower.text);
    else if (differ_by(base->wall_s, side->wall_s, SAME_WINDOW))
        sentence_add(out, "%s did %s as much work a second as %s", faster.text, factor.text,
                     slower.text);
    else
        sentence_add(
            out, "%s did %s the work of %s in the same %s", faster.text, factor.text, slower.text,
            differ_by(base->wall_s, HOUR_S, SAME_WINDOW) ? units_duration(base->wall_s).text
                                                         : "hour");
}

static void say_cause(struct sentence *out, const struct side *base, const struct side *side,
                      const struct change *change)
{
    const enum cause first = change_cause(change, CAUSE_COUNT);
    if (first == CAUSE_COUNT) {
        sentence_add(out, "; without a load balance for both, the cause cannot be told");
        return;
    }
    const double pct = 100 * change->part_s[first] / change->difference_s;
    sentence_add(out, "; %s", phrase_cause(first));
    const char *function = phrase_leading_function(base, side, change);
    if (first == CAUSE_COMMUNICATION && function)
        sentence_add(out, ", mostly in %s,", mention(function).text);
    if (round(pct) >= 100)
        sentence_add(out, " accounts for all of the difference");
    else
        sentence_add(out, " accounts for %.0f%% of the difference", pct);
    if (change->basis != BASIS_WHOLE_RUN)
        sentence_add(out, " in time per %s",
                     change->basis == BASIS_COLLECTIVES ? "collective" : "byte sent");
    if (first == CAUSE_SHARED_CORE)
        phrase_whose_core(out, change->difference_s > 0 ? side : base);
    const enum cause second = change_cause(change, first);
    if (round(pct) < 100 && second != CAUSE_COUNT &&
        change->part_s[second] / change->part_s[first] >= SECOND_CAUSE)
        sentence_add(out, ", and %s for %.0f%%", phrase_cause(second),
                     100 * change->part_s[second] / change->difference_s);
}

/* What a job does after its cap is not in the figures. */
static bool window_is(const struct side *side, const char *state)
{
    return side_is(side, state) && !side->cap;
}

/* The sentence gets quoted alone, so it carries what would make it mislead. */
static void say_reservation(struct sentence *out, const struct side *base, const struct side *side,
                            const struct change *change)
{
    if (base->ranks_seen < base->ranks || side->ranks_seen < side->ranks)
        sentence_add(out, ", going by the ranks that reported");
    else if (!sides_share_programs(base, side))
        sentence_add(out, ", but the runs differ in programs");
    else if (change->unequal_in)
        sentence_add(out, ", but the runs differ in %s", change->unequal_in);
    else if (window_is(base, "aborted") || window_is(side, "aborted"))
        sentence_add(out, ", but time spent waiting for a dead rank may be part of it");
    else if (window_is(base, "running") || window_is(side, "running"))
        sentence_add(out, " so far");
}

struct sentence compare_verdict(const struct side *base, const struct side *side,
                                const struct change *change)
{
    if (change->basis != BASIS_NONE && sides_differ_in_ranks(base, side))
        return scaling_verdict(base, side);
    struct sentence out = {""};
    if (change->significant) {
        say_gap(&out, base, side, change);
        say_cause(&out, base, side, change);
    } else {
        sentence_add(&out, "%s and %s", name_of(base, side).text, name_of(side, base).text);
        if (change->basis == BASIS_NONE)
            say_obstacle(&out, side, change);
        else
            sentence_add(&out, " differ by %s (%.1f%%)%s, which is too little to mean anything",
                         units_duration(fabs(change->difference_s)).text,
                         100 * fabs(change->time_ratio - 1),
                         change->basis == BASIS_WHOLE_RUN ? "" : " for the same work");
    }
    if (change->basis != BASIS_NONE)
        say_reservation(&out, base, side, change);
    sentence_add(&out, ".");
    return out;
}
