/* clock_offsets.c - no rank returns with data before the rank that gave it had come. Each meeting
 * across two clocks so bounds their offset, and a bound loosens with its distance in time, as
 * clocks drift.
 *
 * Where data flows one way, only one bound is tight. The wall clocks and the return of MPI_Init
 * each suggest an offset. One that lies near a bound, or near the other, is taken to be that near
 * the truth: else its error would have had to cancel a delay that has nothing to do with it. */
#include "aggregatord/analysis/waits/clock_offsets.h"

#include <math.h>

/* The rate at which two quartz clocks that nothing disciplines may part. */
#define DRIFT 50e-6

/* Two suggestions that agree may do so by chance, down to the usual spread of MPI_Init's return. */
#define LEAST_SUGGESTED_ERROR_S 1e-3

/* Any two parts are also compared through this one, since collectives tie all to it. */
enum { REFERENCE_PART = 0 };

struct range {
    double least_s;
    double most_s;
};

/* Of the offset from the higher part to the lower. */
struct bound {
    uint32_t lower;
    uint32_t higher;
    double age_s;
    struct range range;
};

struct clock_offsets {
    const struct membership *membership;
    struct bound *bounds; /* by pair, then age */
    size_t count;
    size_t *firsts; /* into those, by the lower part, and the count */
};

static const struct range unbounded = {-INFINITY, INFINITY};

static struct range reversed(struct range range)
{
    return (struct range){-range.most_s, -range.least_s};
}

static struct range overlap(struct range a, struct range b)
{
    return (struct range){a.least_s > b.least_s ? a.least_s : b.least_s,
                          a.most_s < b.most_s ? a.most_s : b.most_s};
}

static struct range range_at(const struct bound *bound, double age_s)
{
    const double slack_s = DRIFT * fabs(age_s - bound->age_s);
    return (struct range){bound->range.least_s - slack_s, bound->range.most_s + slack_s};
}

/* The group that best bounds the others' clocks: a collective's root, if there is one. */
static struct clock_group reference_of(struct meeting meeting)
{
    struct clock_group best = {0};
    int best_score = -1;
    for (size_t i = 0; i < meeting.count;) {
        const struct clock_group next = clock_group_at(meeting, i);
        const int score = 2 * !isinf(next.given_s) + !isinf(next.taken_s);
        if (score > best_score) {
            best = next;
            best_score = score;
        }
        i += next.count;
    }
    return best;
}

uint32_t clock_offsets_reference(struct meeting meeting)
{
    return reference_of(meeting).placed;
}

static struct bound bound_of(struct clock_group lower, struct clock_group higher, double age_s)
{
    return (struct bound){lower.placed,
                          higher.placed,
                          age_s,
                          {lower.given_s - higher.taken_s, lower.taken_s - higher.given_s}};
}

static void add_bounds(struct clock_offsets *offsets, struct meeting meeting)
{
    if (meeting.members[0]->placed == meeting.members[meeting.count - 1]->placed)
        return;
    const struct clock_group reference = reference_of(meeting);
    for (size_t i = 0; i < meeting.count;) {
        const struct clock_group other = clock_group_at(meeting, i);
        const double age_s = isinf(other.taken_s) ? meeting.members[i]->posted_s : other.taken_s;
        if (other.placed != reference.placed)
            offsets->bounds[offsets->count++] = other.placed < reference.placed
                                                    ? bound_of(other, reference, age_s)
                                                    : bound_of(reference, other, age_s);
        i += other.count;
    }
}

static int by_pair_then_age(const void *left, const void *right)
{
    const struct bound *a = left, *b = right;
    return a->lower != b->lower     ? ORDER(a->lower, b->lower)
           : a->higher != b->higher ? ORDER(a->higher, b->higher)
                                    : ORDER(a->age_s, b->age_s);
}

static void tighten(struct bound *bound, const struct bound *neighbour)
{
    if (bound->lower == neighbour->lower && bound->higher == neighbour->higher)
        bound->range = overlap(bound->range, range_at(neighbour, bound->age_s));
}

/* Tightens each bound by its neighbours in time, so that a look-up needs only the nearest two. */
static void spread_bounds(struct clock_offsets *offsets)
{
    struct bound *bounds = offsets->bounds;
    qsort(bounds, offsets->count, sizeof *bounds, by_pair_then_age);
    for (size_t i = 1; i < offsets->count; i++)
        tighten(&bounds[i], &bounds[i - 1]);
    for (size_t i = offsets->count; i-- > 1;)
        tighten(&bounds[i - 1], &bounds[i]);
    for (size_t i = 0; i < offsets->count; i++)
        offsets->firsts[bounds[i].lower + 1]++;
    for (size_t s = 0; s < offsets->membership->placed_count; s++)
        offsets->firsts[s + 1] += offsets->firsts[s];
}

struct clock_offsets *clock_offsets_create(const struct membership *membership,
                                           const struct matching *matching, struct arena *arena,
                                           struct error *err)
{
    struct clock_offsets *offsets;
    if (!ARENA_ROWS(arena, offsets, 1, err) ||
        !ARENA_ROWS(arena, offsets->bounds, matching->count, err) ||
        !ARENA_ROWS(arena, offsets->firsts, membership->placed_count + 1, err))
        return NULL;
    offsets->membership = membership;
    for (size_t m = 0; m < matching->meeting_count; m++)
        add_bounds(offsets, matching_meeting(matching, m));
    spread_bounds(offsets);
    return offsets;
}

static struct range direct_range(const struct clock_offsets *offsets, uint32_t from, uint32_t to,
                                 double age_s)
{
    const struct bound sought = {from < to ? from : to, from < to ? to : from, age_s, unbounded};
    const size_t first = offsets->firsts[sought.lower], end = offsets->firsts[sought.lower + 1];
    const size_t low = BISECT(i, first, end, by_pair_then_age(&offsets->bounds[i], &sought) < 0);
    struct bound found = sought;
    if (low > first)
        tighten(&found, &offsets->bounds[low - 1]);
    if (low < end)
        tighten(&found, &offsets->bounds[low]);
    return from > to ? found.range : reversed(found.range);
}

static struct range causal_range(const struct clock_offsets *offsets, uint32_t from, uint32_t to,
                                 double age_s)
{
    const struct range direct = direct_range(offsets, from, to, age_s);
    if (from == REFERENCE_PART || to == REFERENCE_PART)
        return direct;
    const struct range there = direct_range(offsets, from, REFERENCE_PART, age_s);
    const struct range back = direct_range(offsets, REFERENCE_PART, to, age_s);
    return overlap(direct,
                   (struct range){there.least_s + back.least_s, there.most_s + back.most_s});
}

/* Bounds that cross were wrong by at least as much. */
static struct clock_offset middle_of(struct range range)
{
    if (isinf(range.least_s) || isinf(range.most_s))
        return (struct clock_offset){0, INFINITY};
    const double width_s = range.most_s - range.least_s;
    return (struct clock_offset){range.least_s + width_s / 2, width_s < 0 ? -width_s : width_s / 2};
}

static void consider(struct clock_offset *best, struct range range, double offset_s, double error_s)
{
    const double to_bound_s = fmin(offset_s - range.least_s, range.most_s - offset_s);
    if (to_bound_s >= 0 && fmin(error_s, to_bound_s) < best->error_s)
        *best = (struct clock_offset){offset_s, fmin(error_s, to_bound_s)};
}

struct clock_offset clock_offsets_at(const struct clock_offsets *offsets, uint32_t from,
                                     uint32_t to, double age_s)
{
    if (from == to)
        return (struct clock_offset){0};
    const struct placed_part *own = &offsets->membership->placed_parts[from];
    const struct placed_part *other = &offsets->membership->placed_parts[to];
    const double by_wall_s = (double)(int64_t)(part_launch(own->part)->start_unix_ns -
                                               part_launch(other->part)->start_unix_ns) /
                             NS_PER_S;
    const double by_init_s = own->origin_s - other->origin_s;
    const double disagreement_s =
        fabs(by_wall_s - by_init_s) + LEAST_SUGGESTED_ERROR_S + DRIFT * fabs(age_s);
    const struct range range = causal_range(offsets, from, to, age_s);
    struct clock_offset best = middle_of(range);
    consider(&best, range, by_wall_s, disagreement_s);
    consider(&best, range, by_init_s, disagreement_s);
    return best;
}
