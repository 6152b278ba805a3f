/* meetings.h - gives a call's messages and collectives their positions in channels, and keeps a
 * few. */
#pragma once

#include "client/hook/segment/arrivals.h"
#include "client/hook/thread/peer_cache.h"

extern INTERNAL struct arrivals_writer meetings_sample;

/* The time of a call that is counted, or of the streak of polls that it ends. */
struct call_span {
    enum function_id function;
    uint64_t start_ticks;
    uint64_t end_ticks;
};

void meetings_open(struct segment *segment);

HOT bool meetings_want(const struct channel_position *position, uint64_t end_ticks)
{
    return UNLIKELY(
        arrivals_want(&meetings_sample, end_ticks - position->since_ticks, position->phase));
}

/* A position with no channel is of something that cannot be followed. */
COLD void meetings_keep(const struct recorder *recorder, struct call_span call,
                        const struct channel_position *positions, size_t count);
COLD void meetings_keep_collective(const struct recorder *recorder, struct call_span call,
                                   struct channel_position position, mpi_word comm, uint32_t flags);

/* Before the slot of an open or wildcard request is given to another. */
void meetings_displace(const struct recorder *recorder, const struct request_meeting *meeting);

/* For a persistent send or receive. */
void meetings_start(struct recorder *recorder, mpi_word request, uint16_t communicator,
                    uint64_t ticks);
void meetings_rename(struct recorder *recorder, mpi_word before, mpi_word after);

void meetings_cancel(struct recorder *recorder, mpi_word request);

HOT struct request_meeting *meetings_claim(struct recorder *recorder, mpi_word request)
{
    struct request_meeting *meeting = request_meetings_slot(recorder->request_meetings, request);
    if (UNLIKELY(meeting->state >= MEETING_OPEN))
        meetings_displace(recorder, meeting);
    meeting->request = request;
    return meeting;
}

HOT void meetings_leave(struct recorder *recorder, struct call_span call, uint32_t peer)
{
    recorder->last_wait = (struct last_wait){call.start_ticks, call.end_ticks, peer};
}

/* After a wait or test, whose arguments are as for requests_complete. */
void meetings_complete(struct recorder *recorder, uint64_t start_ticks, uint64_t end_ticks,
                       const void *statuses, int completed, const int *indices);

/* The bits set in any, and in all, of the peers of a call's completed requests. */
struct closed_peers {
    uint32_t in_any;
    uint32_t in_all;
};

/* Returns whether it is wanted in the sample. */
HOT bool meetings_close(struct closed_peers *closing, struct request_meeting *meeting,
                        uint64_t end_ticks)
{
    meeting->state = MEETING_IDLE;
    meeting->ended_ticks = end_ticks;
    closing->in_any |= meeting->peer;
    closing->in_all &= meeting->peer;
    return meetings_want(&meeting->position, end_ticks);
}

HOT uint32_t meetings_sole_peer(struct closed_peers closing)
{
    return closing.in_any == closing.in_all ? closing.in_any : SEGMENT_PEER_OTHER;
}

/* As meetings_complete with no indices, inside the wrapper. */
HOT void meetings_complete_all(struct recorder *recorder, uint64_t start_ticks, uint64_t end_ticks,
                               const void *statuses, int completed)
{
    struct closed_peers closing = {0, UINT32_MAX};
    for (size_t i = 0; i < (size_t)completed; i++) {
        struct request_meeting *meeting =
            request_meetings_find(recorder->request_meetings, recorder->handles[i]);
        if (UNLIKELY(!meeting) || UNLIKELY(meeting->state < MEETING_OPEN))
            continue;
        if (UNLIKELY(meeting->state == MEETING_WILDCARD) ||
            meetings_close(&closing, meeting, end_ticks)) {
            meetings_complete(recorder, start_ticks, end_ticks, statuses, completed, NULL);
            return;
        }
    }
    recorder->last_wait = (struct last_wait){start_ticks, end_ticks, meetings_sole_peer(closing)};
}
