/* heatmap.c - how much of each interval the ranks computed, in bands of neighbouring ranks.
 * A band keeps its extremes, since its mean would hide one slow rank among hundreds. */
#include "aggregatord/analysis/views/rows.h"

#include "aggregatord/analysis/figures/group.h"
#include "aggregatord/analysis/views/bands.h"
#include "aggregatord/analysis/views/json.h"

#include <stdlib.h>

enum { MOST_BANDS = 128 };

// clang-format off
static json_t *cell_json(const struct rank_figures *first, const struct rank_figures *last,
                         const struct interval *interval, const struct spread *computing)
{
    return OBJECT(
        {"first_rank", count(first->rank)},
        {"last_rank", count(last->rank)},
        {"start_s", real(interval->start_s)},
        {"end_s", real(interval->end_s)},
        {"ranks", count(computing->ranks)},
        {"compute_pct", real(spread_mean(computing))},
        {"min_pct", spread_end(computing, computing->min)},
        {"min_rank", spread_rank(computing, computing->min_rank)},
        {"max_pct", spread_end(computing, computing->max)},
        {"max_rank", spread_rank(computing, computing->max_rank)});
}
// clang-format on

static int add_band(json_t *rows, struct timeline *own, const struct rank_figures *first,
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
    for (size_t i = 0; i < own->count; i++)
        if (json_array_append_new(rows, cell_json(first, last, &own->intervals[i], &computing[i])))
            return -1;
    return 0;
}

json_t *rows_heatmap(const struct analysis *analysis)
{
    const struct figures *figures = analysis->figures;
    struct error err;
    struct timeline *own = timeline_create_blank(figures, &err);
    json_t *rows = own ? json_array() : NULL;
    const struct bands bands = bands_of(figures->group.ranks, MOST_BANDS);
    for (size_t b = 0; rows && b < bands.count; b++)
        if (add_band(rows, own, &figures->ranks[band_first(bands, b)],
                     &figures->ranks[band_last(bands, b)]) != 0) {
            json_decref(rows);
            rows = NULL;
        }
    free(own);
    return OBJECT({"heatmap", rows});
}
