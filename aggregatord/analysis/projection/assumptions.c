#include "aggregatord/analysis/projection/assumptions.h"

#include "aggregatord/analysis/figures/caps.h"
#include "common/sentence.h"
#include "common/units.h"

#define NOTABLE_SHARE 0.02 /* of the wall time */
#define CROWDED_SHARE 0.1

static bool is_notable(const struct projection *projection, double time_s)
{
    return time_s > NOTABLE_SHARE * projection->forecast.projected.wall_s;
}

static void say_whose(struct sentence *sentence, const struct projection *projection)
{
    const char *list = projection->what_if->rank_list;
    if (list)
        sentence_add(sentence, "rank%s %s", plural(projection->chosen_ranks), mention(list).text);
    else
        sentence_add(sentence, "every rank");
}

static void assume_parts(struct sentence *sentence, const struct projection *projection)
{
    if (!projection->what_if->parts)
        return;
    sentence_add(sentence, "On ");
    say_whose(sentence, projection);
    sentence_add(
        sentence,
        ", a function has the share of compute that the main thread's samples give, evenly through "
        "the run. Other threads keep up, and nothing is added for moving data to a device.");
}

static void assume_speedup(struct sentence *sentence, const struct projection *projection)
{
    if (!projection->what_if->has_speedup)
        return;
    sentence_add(sentence, projection->what_if->parts ? "All other compute on " : "Compute on ");
    say_whose(sentence, projection);
    sentence_add(sentence,
                 " is %g times as fast. That is all time outside MPI, with file I/O and sleep, and "
                 "nothing is added for moving data to a device.",
                 projection->what_if->speedup);
}

static void assume_balance(struct sentence *sentence, const struct projection *projection)
{
    if (!projection->what_if->balanced)
        return;
    sentence_add(sentence, "At every moment the work is spread evenly over ");
    say_whose(sentence, projection);
    if (projection->figures->program_count > 1)
        sentence_add(sentence, " within each program, and none moves between programs");
    sentence_add(sentence, ". Moving it costs nothing, and it takes as long on any rank.");
}

static void assume_mpi(struct sentence *sentence, const struct projection *projection)
{
    if (!projection->what_if->ignores_mpi) {
        sentence_add(sentence,
                     "Communication takes %s as before, and overlaps with no more compute.",
                     units_duration(projection->forecast.measured.communication_s).text);
        return;
    }
    sentence_add(sentence, "All time in MPI is left out, waiting and MPI-IO too, so no rank holds "
                           "up another. The result is the longest compute time");
    if (projection->what_if->rank_list) {
        sentence_add(sentence, " of ");
        say_whose(sentence, projection);
    } else if (projection->figures->group.ranks < projection->figures->world_size) {
        sentence_add(sentence, " of the ranks that were collected");
    }
    sentence_add(sentence, ": a limit, which no network would reach.");
}

static void assume_phases(struct sentence *sentence, const struct projection *projection)
{
    if (projection->what_if->ignores_mpi || projection->figures->group.ranks == 1)
        return;
    if (isnan(projection->interval_s))
        sentence_add(sentence, "With too little of a timeline, the ranks are compared by their "
                               "totals.");
    else if (projection->forecast.phases == 1)
        sentence_add(sentence,
                     "The busiest rank sets the pace. Seen in steps of %s it never changed, so the "
                     "ranks are compared by their totals.",
                     units_duration(projection->interval_s).text);
    else
        sentence_add(sentence,
                     "The busiest rank sets the pace. Seen in steps of %s it changed, so the ranks "
                     "are compared in each of %s phases, and meet after each.",
                     units_duration(projection->interval_s).text,
                     units_count(projection->forecast.phases).text);
}

static void assume_quick_wait(struct sentence *sentence, const struct projection *projection)
{
    const struct forecast *forecast = &projection->forecast;
    if (projection->what_if->ignores_mpi ||
        !is_notable(projection, forecast->measured.quick_wait_s))
        return;
    sentence_add(sentence, "Even the busiest rank waits %s for others, in turns too quick to see. ",
                 units_duration(forecast->measured.quick_wait_s).text);
    sentence_add(sentence, projection->what_if->balanced && forecast->projected.quick_wait_s == 0
                               ? "Balance removes that, as it would not in a pipeline."
                               : "Every rank is taken to have its turn at being late.");
}

static void assume_unclassified(struct sentence *sentence, const struct projection *projection)
{
    const double unclassified_s = fmin(projection->figures->group.slowest->split.unclassified_s,
                                       projection->forecast.measured.communication_s);
    if (!projection->what_if->ignores_mpi && is_notable(projection, unclassified_s))
        sentence_add(sentence,
                     "Up to %s of the communication is unclassified. If that is really waiting, "
                     "the gain is larger.",
                     units_duration(unclassified_s).text);
}

static void assume_cores(struct sentence *sentence, const struct projection *projection)
{
    const struct group_figures *group = &projection->figures->group;
    const double wait_s = group->slowest->counters.core_wait_s;
    if (wait_s > CROWDED_SHARE * group->wall_s)
        sentence_add(sentence,
                     "The slowest rank waited %s for a core, which passes here for compute and "
                     "communication. A run with free cores would be a better guide.",
                     units_duration(wait_s).text);
}

static void assume_window(struct sentence *sentence, const struct projection *projection)
{
    const struct figures *figures = projection->figures;
    if (figures->state != RUN_FINISHED || caps_leave_time_out(figures))
        sentence_add(
            sentence,
            "Both times are of the %s collected%s. Nothing is said of the rest of the run.",
            units_duration(figures->group.wall_s).text,
            figures->state == RUN_RUNNING ? " so far" : "");
    else if (is_notable(projection, figures->startup_s))
        sentence_add(sentence, "The %s of start-up are in neither time.",
                     units_duration(figures->startup_s).text);
}

json_t *assumptions_of(const struct projection *projection)
{
    static void (*const writers[])(struct sentence *, const struct projection *) = {
        assume_parts,      assume_speedup,      assume_balance, assume_mpi,    assume_phases,
        assume_quick_wait, assume_unclassified, assume_cores,   assume_window,
    };
    json_t *list = json_array();
    for (size_t i = 0; list && i < sizeof writers / sizeof *writers; i++) {
        struct sentence sentence = {""};
        writers[i](&sentence, projection);
        if (*sentence.text && json_array_append_new(list, json_string(sentence.text)) != 0) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}
