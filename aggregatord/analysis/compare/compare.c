#include "aggregatord/analysis/compare/compare.h"

#include "aggregatord/analysis/compare/names.h"
#include "aggregatord/analysis/compare/notes.h"
#include "aggregatord/analysis/compare/scaling.h"
#include "aggregatord/analysis/compare/scaling_tables.h"
#include "aggregatord/analysis/compare/tables.h"
#include "aggregatord/analysis/compare/verdict.h"
#include "aggregatord/analysis/views/json.h"

static const char *const basis_names[] = {[BASIS_NONE] = NULL,
                                          [BASIS_WHOLE_RUN] = "whole_run",
                                          [BASIS_COLLECTIVES] = "collectives",
                                          [BASIS_PAYLOAD] = "payload"};

static json_t *side_json(const struct side *side)
{
    static const char *const copied[] = {"job",   "run",     "runs",           "label",
                                         "state", "library", "started_unix_s", "coverage"};
    json_t *row = json_pack("{ss ss ss?}", "side", side->letter, "name", side->name.text,
                            "interconnect", side->interconnect);
    for (size_t i = 0; i < sizeof copied / sizeof *copied; i++)
        row = object_with(row,
                          json_pack("{sO?}", copied[i], json_object_get(side->report, copied[i])));
    return row;
}

static json_t *change_json(const struct side *base, const struct side *side,
                           const struct change *change)
{
    const struct sentence verdict = compare_verdict(base, side, change);
    // clang-format off
    return OBJECT(
        {"side", text(side->letter)},
        {"basis", text(basis_names[change->basis])},
        {"work_ratio", real(change->work_ratio)},
        {"time_ratio", real(change->time_ratio)},
        {"difference_s", real(change->difference_s)},
        {"communication_s", real(change->part_s[CAUSE_COMMUNICATION])},
        {"imbalance_s", real(change->part_s[CAUSE_IMBALANCE])},
        {"compute_s", real(change->part_s[CAUSE_COMPUTE])},
        {"shared_core_s", real(change->part_s[CAUSE_SHARED_CORE])},
        {"significant",
         change->basis != BASIS_NONE ? json_boolean(change->significant) : json_null()},
        {"cause", text(cause_name(change_cause(change, CAUSE_COUNT)))},
        {"verdict", text(verdict.text)});
    // clang-format on
}

bool compare_uses_paths(const json_t *reports, size_t index)
{
    struct side sides[COMPARE_MOST_SIDES];
    size_t runs = 0;
    for (; runs < COMPARE_MOST_SIDES && runs < json_array_size(reports); runs++)
        sides[runs] = side_of(json_array_get(reports, runs), runs);
    const struct scaling_ends ends = scaling_ends_of(sides, runs);
    return sides_differ_in_ranks(ends.base, ends.largest) &&
           (ends.base == &sides[index] || ends.largest == &sides[index]);
}

json_t *compare_build(const json_t *reports, struct error *err)
{
    const size_t runs = json_array_size(reports);
    if (runs < 2 || runs > COMPARE_MOST_SIDES) {
        error_describe(err, "a comparison takes 2 to %d runs, not %zu", COMPARE_MOST_SIDES, runs);
        return NULL;
    }
    struct side sides[COMPARE_MOST_SIDES];
    struct change changes[COMPARE_MOST_SIDES] = {{.work_ratio = 1}};
    json_t *side_rows = json_array(), *change_rows = json_array();
    for (size_t s = 0; s < runs; s++)
        sides[s] = side_of(json_array_get(reports, s), s);
    compare_name_sides(sides, runs);
    for (size_t s = 0; s < runs; s++)
        side_rows = array_with(side_rows, side_json(&sides[s]));
    for (size_t s = 1; s < runs; s++) {
        changes[s] = change_of(sides, &sides[s]);
        change_rows = array_with(change_rows, change_json(sides, &sides[s], &changes[s]));
    }
    json_t *document = OBJECT({"sides", side_rows}, {"changes", change_rows},
                              {"notes", compare_notes(sides, changes, runs)});
    document = object_with(document, scaling_tables(sides, runs));
    if (document && compare_add_tables(document, sides, changes, runs) == 0)
        return document;
    json_decref(document);
    error_describe(err, "out of memory for the comparison");
    return NULL;
}
