/* lateness.c - a member waited for the last of the others that came before it left. */
#include "aggregatord/analysis/waits/lateness.h"

#include "aggregatord/analysis/waits/clock_offsets.h"

#include <math.h>

/* A member on the meeting's clock. */
struct seat {
    double posted_s;
    struct clock_offset clock;
    struct attendee *attendee;
};

struct table {
    struct seat *seats;
    size_t count;
    double largest_error_s;
    bool spans_clocks;
    bool is_sorted; /* or else only the two last to come are in their places */
    /* Where each needs all the others, the last to come waited for nobody, and so was quickest. */
    const struct attendee *quickest;
};

struct errors {
    double sum_s;
    double count;
};

static double duration_s(const struct attendee *attendee)
{
    return attendee->end_s - attendee->start_s;
}

static double clamp(double value, double least, double most)
{
    return value > most ? most : value > least ? value : least;
}

static const struct attendee *quickest_of(struct meeting meeting)
{
    const struct attendee *quickest = meeting.members[0];
    for (size_t i = 0; i < meeting.count; i++) {
        const struct attendee *member = meeting.members[i];
        if (!(member->flags & ARRIVAL_GIVES) || !(member->flags & ARRIVAL_TAKES))
            return NULL;
        quickest = duration_s(member) < duration_s(quickest) ? member : quickest;
    }
    return quickest;
}

static void move_latest_last(struct seat *seats, size_t count)
{
    size_t latest = 0;
    for (size_t i = 1; i < count; i++)
        latest = seats[i].posted_s > seats[latest].posted_s ? i : latest;
    const struct seat last = seats[count - 1];
    seats[count - 1] = seats[latest];
    seats[latest] = last;
}

static int by_arrival(const void *left, const void *right)
{
    const struct seat *a = left, *b = right;
    return a->posted_s != b->posted_s ? ORDER(a->posted_s, b->posted_s)
                                      : ORDER(a->attendee->rank, b->attendee->rank);
}

static struct table lay_table(struct seat *seats, struct meeting meeting,
                              const struct alignment *alignment, struct errors *errors)
{
    struct table table = {seats, meeting.count, .quickest = quickest_of(meeting)};
    const uint32_t reference = alignment_reference(meeting);
    struct clock_offset clock = {0};
    for (size_t i = 0; i < meeting.count; i++) {
        struct attendee *member = meeting.members[i];
        if (i == 0 || member->placed != meeting.members[i - 1]->placed) {
            clock = alignment_offset(alignment, member->placed, reference, member->end_s);
            errors->sum_s += clock.error_s;
            errors->count += member->placed != reference;
            table.largest_error_s = fmax(table.largest_error_s, clock.error_s);
            table.spans_clocks |= i > 0;
        }
        seats[i] = (struct seat){member->posted_s + clock.offset_s, clock, member};
    }
    table.is_sorted = !table.quickest || table.count < 2;
    if (table.is_sorted) {
        qsort(seats, table.count, sizeof *seats, by_arrival);
    } else {
        move_latest_last(seats, table.count);
        move_latest_last(seats, table.count - 1);
    }
    return table;
}

/* NULL if no other rank had come by then. */
static const struct seat *last_other(const struct table *table, uint32_t rank, double by_s)
{
    size_t come = table->is_sorted ? BISECT(i, 0, table->count, table->seats[i].posted_s <= by_s)
                                   : table->count;
    while (come > 0 && table->seats[come - 1].attendee->rank == rank)
        come--;
    return come > 0 ? &table->seats[come - 1] : NULL;
}

/* A peer that posted its part and then left MPI may have held the message up until it came back. */
static double latest_arrival_s(const struct seat *other, double by_s)
{
    const double back_s = other->attendee->start_s + other->clock.offset_s;
    return other->attendee->flags & ARRIVAL_AWAY && back_s <= by_s ? fmax(back_s, other->posted_s)
                                                                   : other->posted_s;
}

/* From `start_s` to the other's arrival. Not the time in which it was still in a call with this
 * rank alone: this rank was not late for that call, so it was the data that took so long. */
static double wait_s(const struct attendee *own, double start_s, const struct seat *other,
                     double arrival_s)
{
    const double until_s = clamp(arrival_s - start_s, 0, duration_s(own));
    const struct attendee *peer = other->attendee;
    const double freed_s = peer->start_s + other->clock.offset_s - peer->freed_before_s - start_s;
    return until_s - clamp(freed_s, 0, until_s) + clamp(freed_s - peer->held_s, 0, until_s);
}

static void judge(const struct table *table, const struct seat *seat)
{
    struct attendee *own = seat->attendee;
    const bool of_two = !(own->flags & ARRIVAL_COLLECTIVE) || table->count == 2;
    const double doubt_s = table->largest_error_s + (of_two ? 0 : seat->clock.error_s);
    const double start_s = own->start_s + seat->clock.offset_s;
    const double by_s = own->end_s + seat->clock.offset_s + doubt_s;
    const struct seat *other = last_other(table, own->rank, by_s);
    if (!other)
        return;
    const double error_s =
        other->attendee->placed == own->placed ? 0 : seat->clock.error_s + other->clock.error_s;
    double least_s = wait_s(own, start_s + error_s, other, other->posted_s);
    double most_s = wait_s(own, start_s - doubt_s, other, latest_arrival_s(other, by_s));
    most_s = fmax(most_s, least_s);
    own->awaited_rank = other->attendee->rank;
    if (table->quickest && table->spans_clocks) {
        if (least_s == 0 && table->quickest != own)
            own->awaited_rank = table->quickest->rank;
        least_s = most_s = clamp(duration_s(own) - duration_s(table->quickest), least_s, most_s);
    }
    own->least_wait_s = (float)least_s;
    own->most_wait_s = (float)most_s;
}

int lateness_judge(const struct membership *membership, const struct attendees *attendees,
                   double *clock_error_s, struct arena *scratch, struct error *err)
{
    size_t most = 0;
    for (size_t m = 0; m < attendees->meeting_count; m++)
        most = max_u64(most, attendees_meeting(attendees, m).count);
    const struct alignment *alignment = alignment_create(membership, attendees, scratch, err);
    struct seat *seats;
    if (!alignment || !ARENA_ROWS(scratch, seats, most, err))
        return -1;
    struct errors errors = {0};
    for (size_t m = 0; m < attendees->meeting_count; m++) {
        const struct table table =
            lay_table(seats, attendees_meeting(attendees, m), alignment, &errors);
        for (size_t i = 0; i < table.count; i++)
            judge(&table, &seats[i]);
    }
    *clock_error_s = errors.count > 0 ? errors.sum_s / errors.count : 0;
    return 0;
}
