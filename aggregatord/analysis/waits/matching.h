/* matching.h - match the ranks' calls into meetings. A meeting is one message or collective, of
 * which the hook keeps a random few. */
#pragma once

#include "aggregatord/analysis/model/membership.h"
#include "proto/arrival.h"

enum participant_match {
    MATCH_LOST,    /* another member did not keep this meeting, so others stand for it */
    MATCH_UNKNOWN, /* another member keeps none, or the rows contradict each other */
    MATCH_WHOLE,
};

/* Instants are ages on its part's clock. */
struct participant {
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

    uint8_t match;   /* enum participant_match */
    uint16_t rarity; /* its own, or once it is matched the greatest of its meeting */
    /* Of its call's time. They differ by what cannot be told. */
    float least_wait_s;
    float most_wait_s;
    uint32_t awaited_rank;
};

struct matching {
    struct participant *rows; /* by membership->members, and for each in the order of its calls */
    size_t count;
    uint32_t *first_rows;            /* one for each member, and the count */
    struct participant **by_meeting; /* the matched ones, and within a meeting as in `rows` */
    uint32_t *meeting_starts;        /* into that: one for each meeting, and the end */
    size_t meeting_count;
};

struct meeting {
    struct participant *const *members;
    size_t count;
};

int matching_fill(struct matching *all, const struct figures *figures, struct arena *arena,
                  struct error *err);

static inline struct meeting matching_meeting(const struct matching *matching, size_t index)
{
    const uint32_t *start = &matching->meeting_starts[index];
    return (struct meeting){matching->by_meeting + start[0], start[1] - start[0]};
}

/* The members of a meeting that share a clock. */
struct clock_group {
    uint32_t placed;
    size_t count;
    double given_s; /* when the last that sends data posted it */
    double taken_s; /* when the first that receives data returned */
};

static inline struct clock_group clock_group_at(struct meeting meeting, size_t first)
{
    struct clock_group group = {meeting.members[first]->placed, 0, -INFINITY, INFINITY};
    for (size_t i = first; i < meeting.count && meeting.members[i]->placed == group.placed; i++) {
        const struct participant *member = meeting.members[i];
        if (member->flags & ARRIVAL_GIVES && member->posted_s > group.given_s)
            group.given_s = member->posted_s;
        if (member->flags & ARRIVAL_TAKES && member->end_s < group.taken_s)
            group.taken_s = member->end_s;
        group.count++;
    }
    return group;
}
