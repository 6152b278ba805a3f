/* slices.c - every node cuts its slices on the same grid. One that is missing can only lower a sum
 * of maxima, so the sum never overstates an imbalance. */
#include "aggregatord/analysis/model/membership.h"
#include "aggregatord/analysis/timeline/timeline.h"
#include "proto/limits.h"

#include <math.h>

struct grid {
    struct timeline *timeline;
    float (*busiest_s)[LIMIT_SLICES]; /* a row an interval, made when the first is needed */
};

static void add_row(const struct grid *grid, const struct placed_part *placed,
                    const Wire__Slices *table, size_t row)
{
    struct timeline *timeline = grid->timeline;
    const double length_s = (double)table->length_us / US_PER_S;
    double middle_s = placed->origin_s + (double)table->from_age_us / US_PER_S + length_s / 2;
    size_t i = BISECT(at, 0, timeline->count, timeline->intervals[at].end_s <= middle_s);
    for (size_t cell = row; cell < table->n_busiest_ms; cell += table->n_rank) {
        while (i < timeline->count && timeline->intervals[i].end_s <= middle_s)
            i++;
        if (i == timeline->count)
            return;
        struct interval *interval = &timeline->intervals[i];
        if (interval->slice_s == 0)
            interval->slice_s = length_s;
        const double place = (middle_s - interval->start_s) / length_s;
        if (interval->slice_s == length_s && place >= 0 && place < LIMIT_SLICES) {
            float *most_s = &grid->busiest_s[i][(size_t)place];
            *most_s = fmaxf(*most_s, (float)fmin(table->busiest_ms[cell] / 1e3, length_s));
        }
        middle_s += length_s;
    }
}

static bool is_wanted(const struct figures *figures, uint32_t rank, uint32_t program)
{
    const struct rank_figures *kept = figures_find_rank(figures, rank);
    return kept && (program == EVERY_PROGRAM || kept->program == program);
}

static int add_placed(struct grid *grid, const struct figures *figures,
                      const struct placed_part *placed, uint32_t program, struct error *err)
{
    for (size_t t = 0; t < placed->part->timeline_count; t++) {
        const Wire__Slices *table = placed->part->timelines[t]->slices;
        if (!table)
            continue;
        if (!grid->busiest_s)
            grid->busiest_s = rows_create(grid->timeline->count, sizeof *grid->busiest_s, err);
        if (!grid->busiest_s)
            return -1;
        for (size_t row = 0; row < table->n_rank; row++)
            if (is_wanted(figures, table->rank[row], program))
                add_row(grid, placed, table, row);
    }
    return 0;
}

int slices_sharpen(struct timeline *timeline, const struct figures *figures, uint32_t program,
                   struct error *err)
{
    /* A slice does not say which rank of its program was the busiest. */
    if (figures->filtered_by_rank)
        return 0;
    struct grid grid = {.timeline = timeline};
    for (size_t s = 0; s < figures->membership->placed_count; s++)
        if (add_placed(&grid, figures, &figures->membership->placed_parts[s], program, err) != 0)
            return -1;
    for (size_t i = 0; grid.busiest_s && i < timeline->count; i++) {
        struct interval *interval = &timeline->intervals[i];
        double sum_s = 0;
        for (size_t place = 0; interval->slice_s > 0 && place < LIMIT_SLICES; place++)
            sum_s += grid.busiest_s[i][place];
        interval->most_compute_s =
            fmax(interval->most_compute_s, fmin(sum_s, interval->end_s - interval->start_s));
    }
    free(grid.busiest_s);
    return 0;
}
