#include "aggregatord/analysis/compare/compare.h"

#include "aggregatord/analysis/compare/notes.h"
#include "aggregatord/analysis/compare/tables.h"
#include "aggregatord/analysis/compare/verdict.h"

static const char *const basis_names[] = {[BASIS_NONE] = NULL,
                                          [BASIS_WHOLE_RUN] = "whole_run",
                                          [BASIS_COLLECTIVES] = "collectives",
                                          [BASIS_PAYLOAD] = "payload"};

static json_t *side_json(const struct side *side)
{
    static const char *const copied[] = {"job",   "run",     "runs",           "label",
                                         "state", "library", "started_unix_s", "coverage"};
    json_t *row = json_pack("{ss ss?}", "side", side->letter, "interconnect", side->interconnect);
    int failed = 0;
    for (size_t i = 0; i < sizeof copied / sizeof *copied; i++) {
        json_t *value = json_object_get(side->report, copied[i]);
        failed |= json_object_set(row, copied[i], value ? value : json_null());
    }
    if (!failed)
        return row;
    json_decref(row);
    return NULL;
}

static json_t *change_json(const struct side *base, const struct side *side,
                           const struct change *change)
{
    // clang-format off
    return json_pack(
        "{ss ss? so so so so so so so ss? ss}",
        "side", side->letter,
        "basis", basis_names[change->basis],
        "work_ratio", number_or_null(change->work_ratio),
        "time_ratio", number_or_null(change->time_ratio),
        "difference_s", number_or_null(change->difference_s),
        "communication_s", number_or_null(change->part_s[CAUSE_COMMUNICATION]),
        "imbalance_s", number_or_null(change->part_s[CAUSE_IMBALANCE]),
        "compute_s", number_or_null(change->part_s[CAUSE_COMPUTE]),
        "significant", change->basis == BASIS_NONE ? json_null() : json_boolean(change->significant),
        "cause", cause_name(change_cause(change, CAUSE_COUNT)),
        "verdict", compare_verdict(base, side, change).text);
    // clang-format on
}

json_t *compare_build(const json_t *reports, struct error *err)
{
    const size_t count = json_array_size(reports);
    if (count < 2 || count > COMPARE_MOST_SIDES) {
        error_describe(err, "a comparison takes 2 to %d runs, not %zu", COMPARE_MOST_SIDES, count);
        return NULL;
    }
    struct side sides[COMPARE_MOST_SIDES];
    struct change changes[COMPARE_MOST_SIDES] = {{.work_ratio = 1}};
    json_t *document = json_pack("{s[] s[]}", "sides", "changes");
    int failed = 0;
    for (size_t s = 0; s < count; s++) {
        sides[s] = side_of(json_array_get(reports, s), s);
        failed |= json_array_append_new(json_object_get(document, "sides"), side_json(&sides[s]));
    }
    for (size_t s = 1; s < count; s++) {
        changes[s] = change_of(sides, &sides[s]);
        failed |= json_array_append_new(json_object_get(document, "changes"),
                                        change_json(sides, &sides[s], &changes[s]));
    }
    failed |= json_object_set_new(document, "notes", compare_notes(sides, changes, count));
    if (!failed && compare_add_tables(document, sides, changes, count) == 0)
        return document;
    json_decref(document);
    error_describe(err, "out of memory for the comparison");
    return NULL;
}
