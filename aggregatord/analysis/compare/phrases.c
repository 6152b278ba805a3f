#include "aggregatord/analysis/compare/phrases.h"

#include <math.h>
#include <stdio.h>

struct quantity phrase_times(double ratio)
{
    struct quantity out;
    snprintf(out.text, sizeof out.text, "%.*f times", ratio < 2 ? 2 : ratio < 100 ? 1 : 0, ratio);
    return out;
}

struct mention phrase_counted(double count, const char *noun)
{
    const uint64_t whole = (uint64_t)fmax(count, 0);
    struct mention out;
    snprintf(out.text, sizeof out.text, "%s %s%s", units_count(whole).text, noun, plural(whole));
    return out;
}

struct sentence phrase_run_on(const char *name, double ranks)
{
    struct sentence out = {""};
    sentence_add(&out, "%s on %s", name, phrase_counted(ranks, "rank").text);
    return out;
}

const char *phrase_leading_function(const struct side *base, const struct side *side,
                                    const struct change *change)
{
    const bool slower = change->difference_s > 0;
    const struct side *slow = slower ? side : base, *fast = slower ? base : side;
    const double scale = slower ? change->work_ratio : 1 / change->work_ratio;
    const json_t *rows = json_object_get(slow->report, "functions");
    const json_t *twins = json_object_get(fast->report, "functions");
    double most_s = LEADING_FUNCTION * (slow->mpi_s - fast->mpi_s * scale);
    const char *leader = NULL;
    for (size_t i = 0; most_s > 0 && json_array_size(twins) && i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        const json_t *twin = row_named(twins, "name", member_text(row, "name"));
        const double extra_s =
            side_function_s(slow, row) - (twin ? side_function_s(fast, twin) * scale : 0);
        if (extra_s > most_s) {
            most_s = extra_s;
            leader = member_text(row, "name");
        }
    }
    return leader;
}

const char *phrase_cause(enum cause cause)
{
    return cause == CAUSE_SHARED_CORE ? "waiting for a core" : cause_name(cause);
}

void phrase_whose_core(struct sentence *out, const struct side *slow)
{
    const json_t *summary = json_object_get(slow->report, "summary");
    const char *node = member_text(summary, "slowest_node");
    if (node)
        sentence_add(out, " (in %s, something else ran on the core of rank %.0f on %s for %s)",
                     slow->called.text, member_number(summary, "slowest_rank"), mention(node).text,
                     units_duration(slow->core_wait_s).text);
}
