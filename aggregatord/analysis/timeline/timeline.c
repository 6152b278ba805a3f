#include "aggregatord/analysis/timeline/timeline.h"

#include "aggregatord/analysis/figures/caps.h"
#include "aggregatord/analysis/figures/group.h"
#include "aggregatord/analysis/model/membership.h"

#define SHORTEST_INTERVAL_S 0.1 /* agents take points no faster */
#define FINE_INTERVAL_S 1.0
#define POINT_JITTER 0.1 /* a point this share of an interval early still closes it */

/* The values are cumulative in a point, and differences in an interval's share. */
struct point {
    double at_s;
    double window_s;
    double mpi_s;
    double bytes;
};

/* Spreads what one rank, or one kind of port, did between its points over the intervals. */
struct walk {
    const struct timeline *timeline;
    struct point *shares; /* one an interval; at_s is how much of the interval is known */
    size_t next;
    struct point last;
};

/* For numbers that are never NaN. fmin and fmax are calls, and each point of each rank needs four.
 */
static double lesser(double a, double b)
{
    return a < b ? a : b;
}

static double greater(double a, double b)
{
    return a > b ? a : b;
}

static double point_time(const struct placed_part *placed, const Wire__Timeline *table,
                         size_t point)
{
    return placed->origin_s + (double)table->age_us[point] / US_PER_S;
}

static double placed_reach_s(const struct placed_part *placed)
{
    const struct part *part = placed->part;
    if (part->timeline_count == 0)
        return NAN;
    const Wire__Timeline *table = part->timelines[part->timeline_count - 1]->timeline;
    return point_time(placed, table, table->n_age_us - 1);
}

/* The points go on through MPI_Finalize or past a cap, and rates spread over that time would show a
 * false drop. Infinite while the window is open. */
static double window_end_s(const struct part_rank *member)
{
    if (!part_rank_has_ended(member) && !part_rank_is_capped(member))
        return INFINITY;
    const struct placed_part *placed = member->placed;
    const double wall_s = seconds_of(member->totals->window_ns[member->row]);
    const double left_out_s = part_rank_left_out_s(member);
    if (left_out_s > 0)
        return placed->origin_s + seconds_of(member->totals->skipped_ns[member->row]) + left_out_s +
               wall_s;
    for (size_t t = placed->part->timeline_count; t-- > 0;) {
        const Wire__Timeline *table = placed->part->timelines[t]->timeline;
        const size_t row = rank_row(table->rank, table->n_rank, member->rank);
        for (size_t p = table->n_age_us; row < table->n_rank && p-- > 0;) {
            const double window_s = (double)table->window_us[row * table->n_age_us + p] / US_PER_S;
            if (window_s > 0 && window_s < wall_s - SAME_TIME_S)
                return point_time(placed, table, p) + wall_s - window_s;
        }
    }
    /* No point lies inside the window, so its place is known only roughly. */
    return part_rank_is_capped(member) ? placed->collected_to_s : INFINITY;
}

static inline void walk_to(struct walk *walk, struct point point)
{
    const struct point last = walk->last;
    if (point.at_s <= last.at_s)
        return;
    walk->last = point;
    for (; walk->next < walk->timeline->count; walk->next++) {
        const struct interval *interval = &walk->timeline->intervals[walk->next];
        const double from_s = greater(last.at_s, interval->start_s);
        const double to_s = lesser(point.at_s, interval->end_s);
        if (to_s > from_s) {
            const double weight = (to_s - from_s) / (point.at_s - last.at_s);
            struct point *share = &walk->shares[walk->next];
            share->at_s += to_s - from_s;
            share->window_s += weight * (point.window_s - last.window_s);
            share->mpi_s += weight * (point.mpi_s - last.mpi_s);
            share->bytes += point.bytes > last.bytes ? weight * (point.bytes - last.bytes) : 0;
        }
        if (point.at_s < interval->end_s)
            break;
    }
}

static struct walk walk_begin(const struct timeline *timeline)
{
    for (size_t i = 0; i < timeline->count; i++)
        timeline->shares[i] = (struct point){0};
    return (struct walk){.timeline = timeline, .shares = timeline->shares};
}

static void walk_member(struct walk *walk, const struct part_rank *member, double end_s)
{
    const struct part *part = member->placed->part;
    for (size_t t = 0; t < part->timeline_count; t++) {
        const Wire__Timeline *table = part->timelines[t]->timeline;
        const size_t row = rank_row(table->rank, table->n_rank, member->rank);
        for (size_t p = 0; row < table->n_rank && p < table->n_age_us; p++) {
            const size_t cell = row * table->n_age_us + p;
            const double at_s = lesser(point_time(member->placed, table, p), end_s);
            walk_to(walk, (struct point){.at_s = at_s,
                                         .window_s = (double)table->window_us[cell] / US_PER_S,
                                         .mpi_s = (double)table->mpi_us[cell] / US_PER_S,
                                         .bytes = (double)table->sent_bytes[cell]});
        }
    }
}

static inline void add_share(struct interval *interval, const struct point *share, double scale)
{
    const double window_s = scale * greater(share->window_s, 0);
    const double compute_s = lesser(greater(window_s - scale * share->mpi_s, 0), window_s);
    interval->ranks++;
    interval->window_s += window_s;
    interval->compute_s += compute_s;
    interval->most_compute_s = greater(interval->most_compute_s, compute_s);
    interval->sent_bytes += scale * share->bytes;
}

/* After its last point an ended rank is known to do nothing. Of any other we know nothing, but a
 * capped one ran on, so most of an interval stands for all of it. */
void timeline_add_rank(struct timeline *timeline, const struct rank_figures *rank)
{
    if (!window_has_opened(rank))
        return;
    const struct point *shares = timeline->shares;
    struct walk walk = walk_begin(timeline);
    walk.last.at_s = rank->skipped_s;
    const double end_s = window_end_s(rank->member);
    for (const struct part_rank *member = rank->member->first; member; member = member->later)
        walk_member(&walk, member, end_s);
    const bool complete = part_rank_has_ended(rank->member) && !rank->cap &&
                          walk.last.at_s > rank->skipped_s &&
                          walk.last.window_s >= rank->wall_s - SHORTEST_INTERVAL_S;
    for (size_t i = 0; i < timeline->count; i++) {
        struct interval *interval = &timeline->intervals[i];
        const double length_s = interval->end_s - interval->start_s;
        if (rank_has_gaps(rank) && shares[i].window_s < SAME_TIME_S)
            continue;
        if (complete || interval->end_s <= walk.last.at_s + SAME_TIME_S)
            add_share(interval, &shares[i], 1);
        else if (rank->cap && shares[i].at_s >= length_s / 2)
            add_share(interval, &shares[i], length_s / shares[i].at_s);
        else
            break;
    }
}

/* NaN if the table has no port of the kind. */
static double kind_bytes(const Wire__Timeline *table, uint32_t kind, size_t point)
{
    double bytes = NAN;
    for (size_t row = 0; row < table->n_port_kind; row++)
        if (port_kind_known(table->port_kind[row]) == kind)
            bytes = known_sum(bytes, (double)table->tx_bytes[row * table->n_age_us + point]);
    return bytes;
}

static double ports_start_s(const struct placed_part *placed)
{
    const Wire__Record *record = part_newest(placed->part);
    double covered_s = 0;
    for (size_t row = 0; row < record->ports->n_name; row++)
        covered_s = fmax(covered_s, seconds_of(record->ports->covered_ns[row]));
    return fmax(0, placed->collected_to_s - covered_s);
}

static double ports_end_s(const struct placed_part *placed)
{
    double end_s = 0;
    for (uint32_t row = 0; row < placed->member_count; row++)
        end_s = fmax(end_s, window_end_s(&placed->members[row]));
    return end_s;
}

static bool has_port(const struct placed_part *placed, uint32_t kind)
{
    const Wire__Ports *ports = part_newest(placed->part)->ports;
    for (size_t row = 0; row < ports->n_name; row++)
        if (port_kind_known(ports->kind[row]) == kind)
            return true;
    return false;
}

/* Each part counts from zero at its own start. Where the walk is already past that, the part's next
 * point only sets the baseline. */
static void walk_ports(struct walk *walk, const struct placed_part *placed, uint32_t kind)
{
    const double start_s = ports_start_s(placed);
    const double end_s = ports_end_s(placed);
    bool has_baseline = false, first = true;
    for (size_t t = 0; t < placed->part->timeline_count; t++) {
        const Wire__Timeline *table = placed->part->timelines[t]->timeline;
        for (size_t p = 0; p < table->n_age_us; p++) {
            const struct point point = {.at_s = fmin(point_time(placed, table, p), end_s),
                                        .bytes = kind_bytes(table, kind, p)};
            if (point.at_s <= start_s)
                continue;
            if (first && !isnan(point.bytes) && walk->last.at_s <= start_s) {
                walk->last = (struct point){.at_s = start_s};
                has_baseline = true;
            }
            first = false;
            if (isnan(point.bytes))
                break;
            if (has_baseline) {
                walk_to(walk, point);
            } else if (point.at_s >= walk->last.at_s) {
                walk->last = point;
                has_baseline = true;
            }
        }
    }
}

void timeline_add_ports(struct timeline *timeline, const struct figures *figures,
                        const struct node_figures *node)
{
    /* Pauses leave gaps in the port counters, which the points do not place. */
    if (group_has_gaps(&figures->group))
        return;
    const struct run_node *run_node = node->run_node;
    const struct point *shares = timeline->shares;
    for (uint32_t kind = 0; kind < PORT_KIND_COUNT; kind++) {
        struct walk walk = walk_begin(timeline);
        for (size_t s = 0; s < run_node->placed_count; s++)
            if (has_port(&run_node->placed_parts[s], kind))
                walk_ports(&walk, &run_node->placed_parts[s], kind);
        for (size_t i = 0; i < timeline->count; i++) {
            struct interval *interval = &timeline->intervals[i];
            /* A sliver of the interval would make a rate out of noise. */
            if (shares[i].at_s >= (interval->end_s - interval->start_s) / 2)
                interval->tx_bytes_per_s[kind] =
                    known_sum(interval->tx_bytes_per_s[kind], shares[i].bytes / shares[i].at_s);
        }
    }
}

double timeline_node_tx_bytes_per_s(const struct node_figures *node, double from_s, double until_s)
{
    const struct placed_part *placed =
        &node->run_node->placed_parts[node->run_node->placed_count - 1];
    struct point first = {.at_s = NAN}, last = first;
    for (size_t t = 0; t < placed->part->timeline_count; t++) {
        const Wire__Timeline *table = placed->part->timelines[t]->timeline;
        for (size_t p = 0; p < table->n_age_us; p++) {
            const double at_s = point_time(placed, table, p);
            if (at_s < from_s || at_s > until_s)
                continue;
            last = (struct point){.at_s = at_s, .bytes = NAN};
            for (uint32_t kind = 0; kind < PORT_KIND_COUNT; kind++)
                last.bytes = known_sum(last.bytes, kind_bytes(table, kind, p));
            first = isnan(first.at_s) ? last : first;
        }
    }
    return last.bytes >= first.bytes ? ratio(last.bytes - first.bytes, last.at_s - first.at_s)
                                     : NAN;
}

/* How far the timeline goes, and a rank whose points go about that far. */
struct extent {
    double start_s;
    double end_s;
    const struct part_rank *guide;
};

/* A crowded node takes fewer points. Cut more finely than that, its ranks would seem to compute
 * while the others rest. */
static const struct part_rank *sparsest_guide(const struct figures *figures, struct extent extent)
{
    const struct part_rank *guide = extent.guide;
    for (size_t r = 0; guide && r < figures->group.ranks; r++) {
        const struct part_rank *member = figures->ranks[r].member;
        if (member->placed->member_count > guide->placed->member_count &&
            placed_reach_s(member->placed) >= (1 - POINT_JITTER) * extent.end_s)
            guide = member;
    }
    return guide;
}

/* A running job's timeline stops where its slowest reporter has got to. A region has none. */
static struct extent extent_of(const struct figures *figures)
{
    struct extent extent = {.start_s = fmax(figures->caps.window_start_s, 0)};
    double running_s = INFINITY;
    for (size_t r = 0; r < figures->group.ranks && !figures->region; r++) {
        if (!window_has_opened(&figures->ranks[r]))
            continue;
        const struct part_rank *newest = figures->ranks[r].member;
        const double closed_s = window_end_s(newest);
        const bool open = figures->ranks[r].state == RUN_RUNNING && !part_rank_is_capped(newest);
        double reach_s = NAN;
        for (const struct part_rank *member = newest; member; member = member->earlier)
            reach_s = fmax(reach_s, placed_reach_s(member->placed));
        if (closed_s < reach_s)
            reach_s = closed_s;
        if (reach_s > extent.end_s)
            extent = (struct extent){extent.start_s, reach_s, newest};
        if (open)
            running_s = fmin(running_s, reach_s);
    }
    extent.end_s = fmin(extent.end_s, running_s);
    extent.guide = sparsest_guide(figures, extent);
    return extent;
}

static void close_interval(struct timeline *timeline, double end_s)
{
    struct interval *interval = &timeline->intervals[timeline->count];
    interval->start_s = timeline->count ? interval[-1].end_s : timeline->start_s;
    interval->end_s = end_s;
    for (uint32_t kind = 0; kind < PORT_KIND_COUNT; kind++)
        interval->tx_bytes_per_s[kind] = NAN;
    timeline->count++;
}

static void cut_evenly(struct timeline *timeline, double end_s)
{
    const double length_s = end_s - timeline->start_s;
    const double count = fmax(1, fmin(READABLE_INTERVALS, round(length_s / SHORTEST_INTERVAL_S)));
    while ((double)timeline->count + 1 < count)
        close_interval(timeline,
                       timeline->start_s + length_s * (double)(timeline->count + 1) / count);
    close_interval(timeline, end_s);
}

/* Cutting at one part's own points keeps the work in proportion to the points, however long the
 * run, and blurs nothing on that node. Returns the most intervals; makes them if there is a
 * timeline. */
static size_t cut_at_points(struct timeline *timeline, struct extent extent)
{
    const double step_s =
        (1 - POINT_JITTER) *
        fmin(FINE_INTERVAL_S, (extent.end_s - extent.start_s) / READABLE_INTERVALS);
    size_t count = 0;
    double start_s = extent.start_s;
    for (const struct part_rank *member = extent.guide->first; member; member = member->later)
        for (size_t t = 0; t < member->placed->part->timeline_count; t++) {
            const Wire__Timeline *table = member->placed->part->timelines[t]->timeline;
            for (size_t p = 0; p < table->n_age_us; p++) {
                const double at_s = point_time(member->placed, table, p);
                if (at_s - start_s < step_s || extent.end_s - at_s < step_s / 2)
                    continue;
                start_s = at_s;
                count++;
                if (timeline)
                    close_interval(timeline, at_s);
            }
        }
    if (timeline)
        close_interval(timeline, extent.end_s);
    return count + 1;
}

static struct timeline *timeline_cut(struct extent extent, enum timeline_cut cut, struct error *err)
{
    const bool empty = !extent.guide || extent.end_s <= extent.start_s;
    const size_t most = empty                  ? 0
                        : cut == TIMELINE_FINE ? cut_at_points(NULL, extent)
                                               : READABLE_INTERVALS;
    struct timeline *timeline = rows_create(
        1, sizeof *timeline + most * (sizeof(struct interval) + sizeof(struct point)), err);
    if (!timeline || empty)
        return timeline;
    timeline->start_s = extent.start_s;
    timeline->shares = (struct point *)(timeline->intervals + most);
    if (cut == TIMELINE_FINE)
        cut_at_points(timeline, extent);
    else
        cut_evenly(timeline, extent.end_s);
    return timeline;
}

struct timeline *timeline_create_blank(const struct figures *figures, struct error *err)
{
    return timeline_cut(extent_of(figures), TIMELINE_READABLE, err);
}

void timeline_clear(struct timeline *timeline)
{
    const size_t count = timeline->count;
    for (timeline->count = 0; timeline->count < count;) {
        const double end_s = timeline->intervals[timeline->count].end_s;
        timeline->intervals[timeline->count] = (struct interval){0};
        close_interval(timeline, end_s);
    }
}

struct timeline *timeline_create(const struct figures *figures, uint32_t program,
                                 enum timeline_cut cut, struct error *err)
{
    struct timeline *timeline = timeline_cut(extent_of(figures), cut, err);
    if (!timeline)
        return NULL;
    for (size_t r = 0; r < figures->group.ranks; r++)
        if (program == EVERY_PROGRAM || figures->ranks[r].program == program)
            timeline_add_rank(timeline, &figures->ranks[r]);
    for (size_t n = 0; program == EVERY_PROGRAM && n < figures->node_count; n++)
        timeline_add_ports(timeline, figures, &figures->nodes[n]);
    if (cut != TIMELINE_FINE || slices_sharpen(timeline, figures, program, err) == 0)
        return timeline;
    free(timeline);
    return NULL;
}
