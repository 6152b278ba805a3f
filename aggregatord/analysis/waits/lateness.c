/* lateness.c - a member waited for the last of the others that came before it left. */
#include "aggregatord/analysis/waits/lateness.h"

#include "aggregatord/analysis/waits/clock_offsets.h"

#include <math.h>

/* A member on the meeting's clock. */
struct aligned_member {
    double posted_s;
    struct clock_offset clock;
    struct participant *participant;
};

struct aligned_meeting {
    struct aligned_member *members;
    size_t count;
    double largest_error_s;
    bool spans_clocks;
    bool is_sorted; /* or else only the two last to come are in their places */
    /* In an all-to-all meeting the last to come waited for nobody, so its call was shortest. */
    const struct participant *quickest;
};

struct errors {
    double sum_s;
    double count;
};

static double duration_s(const struct participant *participant)
{
    return participant->end_s - participant->start_s;
}

static double clamp(double value, double least, double most)
{
    return value > most ? most : value > least ? value : least;
}

static const struct participant *quickest_of(struct meeting meeting)
{
    const struct participant *quickest = meeting.members[0];
    for (size_t i = 0; i < meeting.count; i++) {
        const struct participant *member = meeting.members[i];
        if (!(member->flags & ARRIVAL_GIVES) || !(member->flags & ARRIVAL_TAKES))
            return NULL;
        quickest = duration_s(member) < duration_s(quickest) ? member : quickest;
    }
    return quickest;
}

static void move_latest_last(struct aligned_member *members, size_t count)
{
    size_t latest = 0;
    for (size_t i = 1; i < count; i++)
        latest = members[i].posted_s > members[latest].posted_s ? i : latest;
    const struct aligned_member last = members[count - 1];
    members[count - 1] = members[latest];
    members[latest] = last;
}

static int by_arrival(const void *left, const void *right)
{
    const struct aligned_member *a = left, *b = right;
    return a->posted_s != b->posted_s ? ORDER(a->posted_s, b->posted_s)
                                      : ORDER(a->participant->rank, b->participant->rank);
}

static struct aligned_meeting align_meeting(struct aligned_member *members, struct meeting meeting,
                                            const struct clock_offsets *offsets,
                                            struct errors *errors)
{
    struct aligned_meeting all = {members, meeting.count, .quickest = quickest_of(meeting)};
    const uint32_t reference = clock_offsets_reference(meeting);
    struct clock_offset clock = {0};
    for (size_t i = 0; i < meeting.count; i++) {
        struct participant *member = meeting.members[i];
        if (i == 0 || member->placed != meeting.members[i - 1]->placed) {
            clock = clock_offsets_at(offsets, member->placed, reference, member->end_s);
            errors->sum_s += clock.error_s;
            errors->count += member->placed != reference;
            all.largest_error_s = fmax(all.largest_error_s, clock.error_s);
            all.spans_clocks |= i > 0;
        }
        members[i] = (struct aligned_member){member->posted_s + clock.offset_s, clock, member};
    }
    all.is_sorted = !all.quickest || all.count < 2;
    if (all.is_sorted) {
        qsort(members, all.count, sizeof *members, by_arrival);
    } else {
        move_latest_last(members, all.count);
        move_latest_last(members, all.count - 1);
    }
    return all;
}

/* NULL if no other rank had come by then. */
static const struct aligned_member *last_other(const struct aligned_meeting *all, uint32_t rank,
                                               double by_s)
{
    size_t come =
        all->is_sorted ? BISECT(i, 0, all->count, all->members[i].posted_s <= by_s) : all->count;
    while (come > 0 && all->members[come - 1].participant->rank == rank)
        come--;
    return come > 0 ? &all->members[come - 1] : NULL;
}

/* A peer that posted its part and then left MPI may have held the message up until it came back. */
static double latest_arrival_s(const struct aligned_member *other, double by_s)
{
    const double back_s = other->participant->start_s + other->clock.offset_s;
    return other->participant->flags & ARRIVAL_AWAY && back_s <= by_s
               ? fmax(back_s, other->posted_s)
               : other->posted_s;
}

/* From `start_s` to the other's arrival. Not the time in which it was still in a call with this
 * rank alone: this rank was not late for that call, so it was the data that took so long. */
static double wait_s(const struct participant *own, double start_s,
                     const struct aligned_member *other, double arrival_s)
{
    const double until_s = clamp(arrival_s - start_s, 0, duration_s(own));
    const struct participant *peer = other->participant;
    const double freed_s = peer->start_s + other->clock.offset_s - peer->freed_before_s - start_s;
    return until_s - clamp(freed_s, 0, until_s) + clamp(freed_s - peer->held_s, 0, until_s);
}

static void judge(const struct aligned_meeting *all, const struct aligned_member *aligned)
{
    struct participant *own = aligned->participant;
    const bool of_two = !(own->flags & ARRIVAL_COLLECTIVE) || all->count == 2;
    const double doubt_s = all->largest_error_s + (of_two ? 0 : aligned->clock.error_s);
    const double start_s = own->start_s + aligned->clock.offset_s;
    const double by_s = own->end_s + aligned->clock.offset_s + doubt_s;
    const struct aligned_member *other = last_other(all, own->rank, by_s);
    if (!other)
        return;
    const double error_s = other->participant->placed == own->placed
                               ? 0
                               : aligned->clock.error_s + other->clock.error_s;
    double least_s = wait_s(own, start_s + error_s, other, other->posted_s);
    double most_s = wait_s(own, start_s - doubt_s, other, latest_arrival_s(other, by_s));
    most_s = fmax(most_s, least_s);
    own->awaited_rank = other->participant->rank;
    if (all->quickest && all->spans_clocks) {
        if (least_s == 0 && all->quickest != own)
            own->awaited_rank = all->quickest->rank;
        least_s = most_s = clamp(duration_s(own) - duration_s(all->quickest), least_s, most_s);
    }
    own->least_wait_s = (float)least_s;
    own->most_wait_s = (float)most_s;
}

int lateness_judge(const struct membership *membership, const struct matching *matching,
                   double *clock_error_s, struct arena *scratch, struct error *err)
{
    size_t most = 0;
    for (size_t m = 0; m < matching->meeting_count; m++)
        most = max_u64(most, matching_meeting(matching, m).count);
    const struct clock_offsets *offsets = clock_offsets_create(membership, matching, scratch, err);
    struct aligned_member *members;
    if (!offsets || !ARENA_ROWS(scratch, members, most, err))
        return -1;
    struct errors errors = {0};
    for (size_t m = 0; m < matching->meeting_count; m++) {
        const struct aligned_meeting all =
            align_meeting(members, matching_meeting(matching, m), offsets, &errors);
        for (size_t i = 0; i < all.count; i++)
            judge(&all, &members[i]);
    }
    *clock_error_s = errors.count > 0 ? errors.sum_s / errors.count : 0;
    return 0;
}
