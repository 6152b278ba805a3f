/* request_meetings.h - the position in a channel of each of a thread's requests, until a wait
 * completes it. In a full part of the table a request may lose its slot. Its wait is then only
 * partly understood. */
#pragma once

#include "client/hook/waits/channels.h"
#include "proto/function.h"

enum {
    REQUEST_MEETINGS_BITS = 10,
    REQUEST_MEETINGS_NEIGHBOURHOOD = 8,
    REQUEST_MEETINGS_SLOTS = (1 << REQUEST_MEETINGS_BITS) + REQUEST_MEETINGS_NEIGHBOURHOOD,
};

enum meeting_state {
    MEETING_IDLE,      /* complete, inactive, or with the null process: nothing waits for it */
    MEETING_UNMATCHED, /* it has no channel */
    MEETING_OPEN,
    MEETING_WILDCARD, /* a receive whose position only its status will tell */
};

struct request_meeting {
    mpi_word request;
    struct channel_position position;
    uint64_t mpi_ticks;   /* the thread's total, when it was posted */
    uint64_t ended_ticks; /* of the call that made it idle */
    uint32_t peer;
    uint16_t communicator;
    uint8_t state;   /* enum meeting_state */
    uint8_t started; /* what MPI_Start makes of it */
};

/* In place of the tag of a request that has none. */
HOT int request_meetings_no_tag(enum function_id function)
{
    return -(int)function;
}

/* A thread's last call that could wait for a message. */
struct last_wait {
    uint64_t start_ticks;
    uint64_t end_ticks;
    uint32_t peer; /* SEGMENT_PEER_OTHER unless it had just one */
};

/* Slots are never emptied, so an unused one ends the search. */
static __attribute__((noinline, unused)) struct request_meeting *
request_meetings_search(struct request_meeting *home, mpi_word request)
{
    struct request_meeting *idle = NULL;
    for (struct request_meeting *meeting = home; meeting < home + REQUEST_MEETINGS_NEIGHBOURHOOD;
         meeting++) {
        if (meeting->request == request || !meeting->request)
            return meeting;
        if (!idle && meeting->state == MEETING_IDLE)
            idle = meeting;
    }
    return idle ? idle : home;
}

/* The request's own slot, or else the one that it would take. */
HOT struct request_meeting *request_meetings_slot(struct request_meeting *request_meetings,
                                                  mpi_word request)
{
    struct request_meeting *home =
        &request_meetings[handle_near_hash(request, REQUEST_MEETINGS_BITS)];
    AS_ONE_VALUE(home);
    return UNLIKELY(home->request != request) ? request_meetings_search(home, request) : home;
}

/* NULL if the request has no slot. */
HOT struct request_meeting *request_meetings_find(struct request_meeting *request_meetings,
                                                  mpi_word request)
{
    struct request_meeting *meeting =
        &request_meetings[handle_near_hash(request, REQUEST_MEETINGS_BITS)];
    AS_ONE_VALUE(meeting);
    for (int left = REQUEST_MEETINGS_NEIGHBOURHOOD; UNLIKELY(meeting->request != request);
         meeting++) {
        if (!meeting->request || --left == 0)
            return NULL;
    }
    return meeting;
}
