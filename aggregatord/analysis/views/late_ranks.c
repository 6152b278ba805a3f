/* late_ranks.c - the view of the ranks that the others waited for. */
#include "aggregatord/analysis/views/rows.h"

// clang-format off
#define LATE_RANK_COLUMNS(X)                                                      \
    X("rank", count(late->rank), "Rank", UNIT_NUMBER),                            \
    X("node", text(late->node), "Node", UNIT_TEXT),                               \
    X("program", text(late->program), "Program", UNIT_TEXT, SHOW_IF_VARIED),      \
    X("caused_wait_s", real(late->caused_wait_s), "Others waited", UNIT_SECONDS), \
    X("wait_pct", real(late->wait_pct), "Of all waiting", UNIT_PERCENT),          \
    X("last_pct", real(late->last_pct), "Came last in", UNIT_PERCENT)
// clang-format on

static json_t *late_rank_json(const void *context, size_t index)
{
    const struct late_rank *late = (const struct late_rank *)context + index;
    return OBJECT(LATE_RANK_COLUMNS(AS_FIELD));
}

static json_t *build_late_ranks(const struct analysis *analysis)
{
    const struct waits *waits = &analysis->figures->waits;
    if (waits->reason)
        return OBJECT({"late_ranks", json_null()}, {"late_ranks_left_out", json_null()});
    return OBJECT(
        {"late_ranks", array_of(waits->late_ranks, waits->late_rank_count, late_rank_json)},
        {"late_ranks_left_out", count(waits->late_ranks_in_all - waits->late_rank_count)});
}

// clang-format off
const struct view late_ranks_view = {
    "late-ranks", "late_ranks late_ranks_left_out", build_late_ranks,
    .kept = KEPT_WITH_SUMMARY, .in_summary = true,
    .tables = VIEW_TABLES({
        "late-ranks", COLUMNS(LATE_RANK_COLUMNS(AS_COLUMN)), .key = "late_ranks",
        .text = {.caption = "Ranks that the others waited for most; times are summed over those "
                            "that waited"},
        .page = {"Late ranks", "Those that the others waited for most.",
                 .barred_key = "caused_wait_s"}}),
};
// clang-format on
