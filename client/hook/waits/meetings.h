/* meetings.h - gives a call's messages and collectives their turns, and samples a few. */
#pragma once

#include "client/hook/segment/arrivals.h"
#include "client/hook/thread/peer_cache.h"

extern INTERNAL struct arrivals meetings_sample;

/* The time of a call that is counted, or of the streak of polls that it ends. */
struct stay {
    enum function_id function;
    uint64_t start_ticks;
    uint64_t end_ticks;
};

void meetings_open(struct segment *segment);

HOT bool meetings_want(const struct turn *turn, uint64_t end_ticks)
{
    return UNLIKELY(arrivals_want(&meetings_sample, end_ticks - turn->since_ticks, turn->phase));
}

/* A turn with no channel is of something that cannot be followed. */
COLD void meetings_keep(const struct recorder *recorder, struct stay stay, const struct turn *turns,
                        size_t count);
COLD void meetings_keep_collective(const struct recorder *recorder, struct stay stay,
                                   struct turn turn, mpi_word comm, uint32_t flags);

/* Before the slot of an open or wild request is given to another. */
void meetings_displace(const struct recorder *recorder, const struct posting *posting);

/* For a persistent send or receive. */
void meetings_start(struct recorder *recorder, mpi_word request, uint16_t communicator,
                    uint64_t ticks);
void meetings_rename(struct recorder *recorder, mpi_word before, mpi_word after);

void meetings_cancel(struct recorder *recorder, mpi_word request);

HOT struct posting *meetings_claim(struct recorder *recorder, mpi_word request)
{
    struct posting *posting = postings_slot(recorder->postings, request);
    if (UNLIKELY(posting->state >= POSTING_OPEN))
        meetings_displace(recorder, posting);
    posting->request = request;
    return posting;
}

HOT void meetings_leave(struct recorder *recorder, struct stay stay, uint32_t peer)
{
    recorder->last_stay = (struct last_stay){stay.start_ticks, stay.end_ticks, peer};
}

/* After a wait or test, whose arguments are as for requests_complete. */
void meetings_complete(struct recorder *recorder, uint64_t start_ticks, uint64_t end_ticks,
                       const void *statuses, int completed, const int *indices);

/* The peers of the requests that a call has closed. */
struct closing {
    uint32_t in_any;
    uint32_t in_all;
};

/* Returns whether it is wanted in the sample. */
HOT bool meetings_close(struct closing *closing, struct posting *posting, uint64_t end_ticks)
{
    posting->state = POSTING_IDLE;
    posting->ended_ticks = end_ticks;
    closing->in_any |= posting->peer;
    closing->in_all &= posting->peer;
    return meetings_want(&posting->turn, end_ticks);
}

HOT uint32_t meetings_sole_peer(struct closing closing)
{
    return closing.in_any == closing.in_all ? closing.in_any : SEGMENT_PEER_OTHER;
}

/* As meetings_complete with no indices, inside the wrapper. */
HOT void meetings_complete_all(struct recorder *recorder, uint64_t start_ticks, uint64_t end_ticks,
                               const void *statuses, int completed)
{
    struct closing closing = {0, UINT32_MAX};
    for (size_t i = 0; i < (size_t)completed; i++) {
        struct posting *posting = postings_find(recorder->postings, recorder->handles[i]);
        if (UNLIKELY(!posting) || UNLIKELY(posting->state < POSTING_OPEN))
            continue;
        if (UNLIKELY(posting->state == POSTING_WILD) ||
            meetings_close(&closing, posting, end_ticks)) {
            meetings_complete(recorder, start_ticks, end_ticks, statuses, completed, NULL);
            return;
        }
    }
    recorder->last_stay = (struct last_stay){start_ticks, end_ticks, meetings_sole_peer(closing)};
}
