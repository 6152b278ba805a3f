/* heatmap.c - how much of each interval the ranks computed, in bands of neighbouring ranks.
 * A band keeps its extremes, since its mean would hide one slow rank among hundreds. */
#include "aggregatord/analysis/views/rows.h"

#include "aggregatord/analysis/figures/group.h"
#include "aggregatord/analysis/views/bands.h"

#include <stdlib.h>

enum { MOST_BANDS = 128 };

// clang-format off
#define CELL_COLUMNS(X)                                                                 \
    X("first_rank", count(first->rank), "Rank", UNIT_NUMBER),                           \
    X("last_rank", count(last->rank), "To rank", UNIT_NUMBER, SHOW_IF_UNLIKE_PREVIOUS), \
    X("start_s", real(interval->start_s), "From", UNIT_SECONDS),                        \
    X("end_s", real(interval->end_s), "To", UNIT_SECONDS),                              \
    X("ranks", count(shares->ranks), "Ranks", UNIT_COUNT, SHOW_IF_VARIED),              \
    X("compute_pct", real(spread_mean(shares)), "Computing", UNIT_PERCENT),             \
    X("min_pct", spread_end(shares, shares->min), "Min", UNIT_PERCENT),                 \
    X("min_rank", spread_rank(shares, shares->min_rank), "Rank", UNIT_NUMBER),          \
    X("max_pct", spread_end(shares, shares->max), "Max", UNIT_PERCENT),                 \
    X("max_rank", spread_rank(shares, shares->max_rank), "Rank", UNIT_NUMBER)
// clang-format on

/* Takes the rows, as array_with does. */
static json_t *with_band(json_t *rows, struct timeline *own, const struct rank_figures *first,
                         const struct rank_figures *last)
{
    struct spread computing[READABLE_INTERVALS] = {0};
    for (const struct rank_figures *rank = first; rank <= last; rank++) {
        timeline_clear(own);
        timeline_add_rank(own, rank);
        for (size_t i = 0; i < own->count; i++) {
            const struct interval *interval = &own->intervals[i];
            if (interval->window_s > SAME_TIME_S)
                spread_add(&computing[i], 100 * fraction(interval->compute_s, interval->window_s),
                           rank->rank);
        }
    }
    for (size_t i = 0; i < own->count; i++) {
        const struct interval *interval = &own->intervals[i];
        const struct spread *shares = &computing[i];
        rows = array_with(rows, OBJECT(CELL_COLUMNS(AS_FIELD)));
    }
    return rows;
}

static json_t *build_heatmap(const struct analysis *analysis)
{
    const struct figures *figures = analysis->figures;
    struct error err;
    struct timeline *own = timeline_create_blank(figures, &err);
    json_t *rows = own ? json_array() : NULL;
    const struct bands bands = bands_of(figures->group.ranks, MOST_BANDS);
    for (size_t b = 0; rows && b < bands.count; b++)
        rows = with_band(rows, own, &figures->ranks[band_first(bands, b)],
                         &figures->ranks[band_last(bands, b)]);
    free(own);
    return OBJECT({"heatmap", rows});
}

// clang-format off
const struct view heatmap_view = {
    "heatmap", "heatmap", build_heatmap, .needs = NEEDS_TIMELINE, .kept = KEPT_WITH_TIMELINE,
    .in_page = true, .is_binned = true, .whole_run_only = true,
    .tables = VIEW_TABLES({
        "heatmap", COLUMNS(CELL_COLUMNS(AS_COLUMN)),
        .text = {"Share of each interval that the ranks computed", .sampled = true}}),
};
// clang-format on
