/* timeline.c - the view of intervals. */
#include "aggregatord/analysis/views/rows.h"

#include <stdlib.h>

// clang-format off
#define INTERVAL_COLUMNS(X)                                                          \
    X("start_s", real(interval->start_s), "From", UNIT_SECONDS),                     \
    X("end_s", real(interval->end_s), "To", UNIT_SECONDS),                           \
    X("ranks", count(interval->ranks), "Ranks", UNIT_COUNT, SHOW_IF_VARIED),         \
    X("mpi_pct", real(figures.mpi_pct), "In MPI", UNIT_PERCENT),                     \
    X("load_balance", real(figures.load_balance), "Balance", UNIT_RATIO),            \
    X("sent_bytes_per_s", real(figures.sent_bytes_per_s), "Sent by MPI", UNIT_RATE), \
    X("wire_tx_bytes_per_s", real(figures.wire_tx_bytes_per_s), "Sent on the wire", UNIT_RATE)
// clang-format on

struct intervals {
    const struct timeline *timeline;
    const struct group_figures *group;
};

static json_t *interval_json(const void *context, size_t index)
{
    const struct intervals *intervals = context;
    const struct interval *interval = &intervals->timeline->intervals[index];
    const struct interval_figures figures = interval_figures(interval, intervals->group);
    return OBJECT(INTERVAL_COLUMNS(AS_FIELD));
}

static json_t *build_timeline(const struct analysis *analysis)
{
    struct error err;
    struct timeline *timeline =
        timeline_create(analysis->figures, EVERY_PROGRAM, TIMELINE_READABLE, &err);
    if (!timeline)
        return NULL;
    const struct intervals intervals = {timeline, &analysis->figures->group};
    json_t *keys = OBJECT({"timeline", array_of(&intervals, timeline->count, interval_json)});
    free(timeline);
    return keys;
}

// clang-format off
const struct view timeline_view = {
    "timeline", "timeline", build_timeline, .needs = NEEDS_TIMELINE, .kept = KEPT_WITH_TIMELINE,
    .whole_run_only = true,
    .tables = VIEW_TABLES({
        "timeline", COLUMNS(INTERVAL_COLUMNS(AS_COLUMN)),
        .text = {"Timeline", .sampled = true, .charted_key = "mpi_pct"}}),
};
// clang-format on
