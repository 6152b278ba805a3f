#include "aggregatord/analysis/views/json.h"
#include "aggregatord/analysis/views/rows.h"

// clang-format off
static json_t *late_rank_json(const void *context, size_t index)
{
    const struct late_rank *late = (const struct late_rank *)context + index;
    return OBJECT(
        {"rank", count(late->rank)},
        {"node", text(late->node)},
        {"program", text(late->program)},
        {"caused_wait_s", real(late->caused_wait_s)},
        {"wait_pct", real(late->wait_pct)},
        {"last_pct", real(late->last_pct)});
}

json_t *rows_late_ranks(const struct analysis *analysis)
{
    const struct waits *waits = &analysis->figures->waits;
    if (waits->reason)
        return OBJECT({"late_ranks", json_null()}, {"late_ranks_left_out", json_null()});
    return OBJECT(
        {"late_ranks", array_of(waits->late_ranks, waits->late_rank_count, late_rank_json)},
        {"late_ranks_left_out", count(waits->late_ranks_in_all - waits->late_rank_count)});
}
// clang-format on
