/* fields.h - from what MPI and the hook know of a call to the fields of its events. */
#pragma once

#include "client/hook/thread/peer_cache.h"

enum { TRACE_BLOCKING = TRACE_BEGINS | TRACE_ENDS };

_Static_assert((int32_t)SEGMENT_PEER_OTHER == TRACE_UNKNOWN, "a party's peer is an event's");

HOT uint32_t trace_request_id(mpi_word request)
{
    return (uint32_t)(request ^ request >> 32);
}

/* MPI_Isendrecv has one request for two messages, so its send takes an id of its own. */
HOT uint32_t trace_exchange_send_id(mpi_word request)
{
    return ~trace_request_id(request);
}

/* `peer` is the world rank of `rank`, if that names a process. */
HOT int32_t trace_peer_of(int rank, uint32_t peer)
{
    if (rank >= 0)
        return (int32_t)peer;
    return rank == library.abi.proc_null ? TRACE_NOBODY : TRACE_ANY;
}

/* MPI_ANY_TAG is negative in every family. */
HOT int32_t trace_tag_of(int tag)
{
    return tag < 0 ? TRACE_ANY : tag;
}

HOT void trace_set_group(struct ring_event *event, uint16_t group)
{
    event->communicator = groups[group].id;
    event->members = groups[group].members;
}

HOT uint32_t trace_collective_number(uint16_t group)
{
    return groups[group].id ? LOAD_RELAXED(groups[group].collectives) : 0;
}

HOT uint32_t trace_post_number(const struct post *post)
{
    return channels_is_valid(post->channel) ? post->number : 0;
}

/* Of the message that was counted last, or with `ahead` of the next. */
HOT uint32_t trace_message_number(uint16_t channel, int tag, bool ahead)
{
    return channels_is_valid(channel) ? *channels_bucket(channel, tag) + ahead : 0;
}

/* One of a call's events. The later ones say that they go on with it. */
HOT void trace_write_next(struct recorder *recorder, struct ring_event event, bool *has_written)
{
    event.flags |= *has_written ? TRACE_SAME_CALL : 0;
    tracer_write(&recorder->tracer, event);
    *has_written = true;
}
