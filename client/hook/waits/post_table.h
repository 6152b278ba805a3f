/* post_table.h - what each of a thread's requests was posted for, until a wait completes it. In a
 * full part of the table a request may lose its slot. Its wait is then only partly understood. */
#pragma once

#include "client/hook/waits/channels.h"
#include "proto/function.h"

enum {
    POST_TABLE_BITS = 10,
    POST_TABLE_NEIGHBOURHOOD = 8,
    POST_TABLE_SLOTS = (1 << POST_TABLE_BITS) + POST_TABLE_NEIGHBOURHOOD,
};

enum post_state {
    POST_IDLE,  /* complete, inactive, or with the null process: nothing waits for it */
    POST_OTHER, /* its function tells what it is, and its end is not followed */
    POST_MESSAGE,
    POST_WILDCARD, /* a receive whose peer or tag only its status will tell */
    POST_COLLECTIVE,
};

struct post {
    mpi_word request;
    uint64_t posted_ticks;
    uint64_t ended_ticks; /* of the call that made it idle */
    uint32_t number;      /* in its channel or group; 0 if unknown */
    uint32_t bytes;       /* to send, or the room to receive; it stops at UINT32_MAX */
    uint32_t peer;        /* or the root, or the target */
    int tag;              /* of a collective: its enum collective_need */
    uint16_t function;
    uint16_t channel;
    uint16_t group;
    uint8_t state;     /* enum post_state */
    uint8_t started;   /* what MPI_Start makes of it */
    uint8_t direction; /* enum message_direction */
    uint8_t turn;      /* see progress_count */
};

/* Slots are never emptied, so an unused one ends the search. */
static __attribute__((noinline, unused)) struct post *post_table_search(struct post *home,
                                                                        mpi_word request)
{
    struct post *spare = home;
    for (struct post *post = home; post < home + POST_TABLE_NEIGHBOURHOOD; post++) {
        if (post->request == request || !post->request)
            return post;
        if (post->state < spare->state)
            spare = post;
    }
    return spare;
}

/* The request's own slot, or else the one that it would take. */
HOT struct post *post_table_slot(struct post *table, mpi_word request)
{
    struct post *home = &table[handle_near_hash(request, POST_TABLE_BITS)];
    AS_ONE_VALUE(home);
    return UNLIKELY(home->request != request) ? post_table_search(home, request) : home;
}

/* NULL if the request has no slot. */
HOT struct post *post_table_find(struct post *table, mpi_word request)
{
    struct post *post = &table[handle_near_hash(request, POST_TABLE_BITS)];
    AS_ONE_VALUE(post);
    for (int left = POST_TABLE_NEIGHBOURHOOD; UNLIKELY(post->request != request); post++) {
        if (!post->request || --left == 0)
            return NULL;
    }
    return post;
}
