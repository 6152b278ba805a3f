
/* timeline.c - where the report is coarser or older than an undisturbed run's would be. */
#include "aggregatord/analysis/model/membership.h"
#include "aggregatord/analysis/notes/kinds.h"
#include "proto/limits.h"

#define NOTABLE_LAG_S 0.5

/* An agent that is awake takes its points closer than one of these, however large the run. */
#define UNWATCHED_US (2e6 * LIMIT_TOTALS_S)
#define UNWATCHED_SHARE_OF_AGE 0.5

/* Going by the window leaves out pauses, in which no points are taken. */
static bool went_unwatched(const struct part_rank *first)
{
    double window_us = 0;
    for (const struct part_rank *member = first; member; member = member->later) {
        const struct part *part = member->placed->part;
        for (size_t t = 0; t < part->timeline_count; t++) {
            const Wire__Timeline *table = part->timelines[t]->timeline;
            const size_t row = rank_row(table->rank, table->n_rank, member->rank);
            for (size_t p = 0; row < table->n_rank && p < table->n_age_us; p++) {
                const double next_us = (double)table->window_us[row * table->n_age_us + p];
                if (next_us - window_us >
                    fmax(UNWATCHED_US, UNWATCHED_SHARE_OF_AGE * (double)table->age_us[p]))
                    return true;
                window_us = fmax(window_us, next_us);
            }
        }
    }
    return false;
}

static bool has_gaps(const struct run_node *run_node, bool *lost_points)
{
    bool found = false;
    for (const struct placed_part *placed = run_node->placed_parts;
         placed < run_node->placed_parts + run_node->placed_count; placed++) {
        *lost_points |= placed->part->lacks_timelines;
        found |= placed->part->lacks_timelines || went_unwatched(placed->members->first);
    }
    return found;
}

void note_timeline_gaps(struct sentence *note, const struct figures *figures)
{
    const char *first = NULL;
    uint32_t others = 0;
    bool lost_points = false;
    for (size_t n = 0; n < figures->node_count && !figures->region; n++) {
        if (!has_gaps(figures->nodes[n].run_node, &lost_points))
            continue;
        others += first != NULL;
        first = first ? first : figures->nodes[n].name;
    }
    if (!first)
        return;
    sentence_add(note, "The timeline has gaps on %s", mention(first).text);
    if (others > 0)
        sentence_add(note, " and %s other node%s", units_count(others).text, plural(others));
    sentence_add(note, ": %s. It and the load balance over time are evened out or unknown there.",
                 lost_points ? "points were lost on their way, as in a full spool"
                             : "for a while no points were taken");
}

/* A rank that has ended brings no newer tables, so there any lag counts. */
void note_old_tables(struct sentence *note, const struct figures *figures)
{
    double lag_s = 0;
    bool lasting = false;
    for (size_t r = 0; r < figures->group.ranks; r++) {
        const struct part_rank *member = figures->ranks[r].member;
        const Wire__Totals *then = member->placed->part->detail->totals;
        lag_s = fmax(lag_s, seconds_of(member->totals->window_ns[member->row]) -
                                seconds_of(then->window_ns[member->detail_row]));
        lasting |= part_rank_has_ended(member) &&
                   member->totals->calls[member->row] > then->calls[member->detail_row];
    }
    if (lag_s >= NOTABLE_LAG_S || lasting)
        sentence_add(note,
                     figures->region
                         ? "The figures of regions are up to %s older than the run's."
                         : "The function and peer tables are up to %s older than the totals.",
                     units_duration(lag_s).text);
}
