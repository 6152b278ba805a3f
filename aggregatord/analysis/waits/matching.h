/* matching.h - every rank's part in the sampled meetings, and who met whom. */
#pragma once

#include "aggregatord/analysis/model/membership.h"
#include "proto/arrival.h"

enum attendee_match {
    MATCH_LOST,    /* another member did not keep this meeting, so others stand for it */
    MATCH_UNKNOWN, /* another member keeps none, or the rows contradict each other */
    MATCH_WHOLE,
};

/* Instants are ages on its stint's clock. */
struct attendee {
    double posted_s;
    double start_s;
    double end_s;
    float held_s; /* these two as in Arrivals of wire.proto */
    float freed_before_s;
    uint32_t placed;
    uint32_t rank;
    uint32_t party; /* as are these three */
    uint16_t function;
    uint8_t flags;

    uint8_t match;   /* enum attendee_match */
    uint16_t rarity; /* its own, or once it is matched the greatest of its meeting */
    /* Of its call's time. They differ by what cannot be told. */
    float least_wait_s;
    float most_wait_s;
    uint32_t awaited_rank;
};

struct attendees {
    struct attendee *rows; /* by member of the roster, and for each in the order of its calls */
    size_t count;
    uint32_t *first_rows;         /* one for each member, and the count */
    struct attendee **by_meeting; /* the matched ones, and within a meeting as in `rows` */
    uint32_t *meeting_starts;     /* into that: one for each meeting, and the end */
    size_t meeting_count;
};

struct meeting {
    struct attendee *const *members;
    size_t count;
};

int attendees_fill(struct attendees *all, const struct figures *figures, struct arena *arena,
                   struct error *err);

static inline struct meeting attendees_meeting(const struct attendees *attendees, size_t index)
{
    const uint32_t *start = &attendees->meeting_starts[index];
    return (struct meeting){attendees->by_meeting + start[0], start[1] - start[0]};
}

/* The members of a meeting that share a clock. */
struct delegation {
    uint32_t placed;
    size_t count;
    double given_s; /* the last that gives */
    double taken_s; /* the first that takes */
};

static inline struct delegation delegation_at(struct meeting meeting, size_t first)
{
    struct delegation delegation = {meeting.members[first]->placed, 0, -INFINITY, INFINITY};
    for (size_t i = first; i < meeting.count && meeting.members[i]->placed == delegation.placed;
         i++) {
        const struct attendee *member = meeting.members[i];
        if (member->flags & ARRIVAL_GIVES && member->posted_s > delegation.given_s)
            delegation.given_s = member->posted_s;
        if (member->flags & ARRIVAL_TAKES && member->end_s < delegation.taken_s)
            delegation.taken_s = member->end_s;
        delegation.count++;
    }
    return delegation;
}
