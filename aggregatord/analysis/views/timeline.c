/* timeline.c - the view of intervals. */
#include "aggregatord/analysis/views/rows.h"

#include "aggregatord/analysis/views/json.h"

#include <stdlib.h>

// clang-format off
struct intervals {
    const struct timeline *timeline;
    const struct group_figures *group;
};

static json_t *interval_json(const void *context, size_t index)
{
    const struct intervals *intervals = context;
    const struct interval *interval = &intervals->timeline->intervals[index];
    const struct interval_figures figures = interval_figures(interval, intervals->group);
    return OBJECT(
        {"start_s", real(interval->start_s)},
        {"end_s", real(interval->end_s)},
        {"ranks", count(interval->ranks)},
        {"mpi_pct", real(figures.mpi_pct)},
        {"load_balance", real(figures.load_balance)},
        {"sent_bytes_per_s", real(figures.sent_bytes_per_s)},
        {"wire_tx_bytes_per_s", real(figures.wire_tx_bytes_per_s)});
}
// clang-format on

json_t *rows_timeline(const struct analysis *analysis)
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
