/* request_meetings.h - the turn that each of a thread's requests stands for, until a wait completes
 * it. In a full neighbourhood a request may lose its slot. Its wait is then only partly understood.
 */
#pragma once

#include "client/hook/waits/channels.h"

enum {
    POSTINGS_BITS = 10,
    POSTINGS_NEIGHBOURHOOD = 8,
    POSTINGS_SLOTS = (1 << POSTINGS_BITS) + POSTINGS_NEIGHBOURHOOD,
};

enum posting_state {
    POSTING_IDLE,    /* complete, inactive, or with the null process: nothing waits for it */
    POSTING_FOREIGN, /* it has no channel */
    POSTING_OPEN,
    POSTING_WILD, /* a receive whose turn only its status will tell */
};

struct posting {
    mpi_word request;
    struct turn turn;
    uint64_t mpi_ticks;   /* the thread's total, when it was posted */
    uint64_t ended_ticks; /* of the call that made it idle */
    uint32_t peer;
    uint16_t communicator;
    uint8_t state;   /* enum posting_state */
    uint8_t started; /* what MPI_Start makes of it */
};

/* A thread's last call that could wait for a message. */
struct last_stay {
    uint64_t start_ticks;
    uint64_t end_ticks;
    uint32_t peer; /* SEGMENT_PEER_OTHER unless it had just one */
};

/* Slots are never emptied, so an unused one ends the search. */
static __attribute__((noinline, unused)) struct posting *postings_search(struct posting *home,
                                                                         mpi_word request)
{
    struct posting *idle = NULL;
    for (struct posting *posting = home; posting < home + POSTINGS_NEIGHBOURHOOD; posting++) {
        if (posting->request == request || !posting->request)
            return posting;
        if (!idle && posting->state == POSTING_IDLE)
            idle = posting;
    }
    return idle ? idle : home;
}

/* The request's own slot, or else the one that it would take. */
HOT struct posting *postings_slot(struct posting *postings, mpi_word request)
{
    struct posting *home = &postings[handle_near_hash(request, POSTINGS_BITS)];
    AS_ONE_VALUE(home);
    return UNLIKELY(home->request != request) ? postings_search(home, request) : home;
}

/* NULL if the request has no slot. */
HOT struct posting *postings_find(struct posting *postings, mpi_word request)
{
    struct posting *posting = &postings[handle_near_hash(request, POSTINGS_BITS)];
    AS_ONE_VALUE(posting);
    for (int left = POSTINGS_NEIGHBOURHOOD; UNLIKELY(posting->request != request); posting++) {
        if (!posting->request || --left == 0)
            return NULL;
    }
    return posting;
}
