/* meetings.h - which meetings a successful call took part in, by the roles that it has. */
#pragma once

#include "client/hook/rules/point_to_point.h"
#include "client/hook/waits/meetings.h"

/* A poll that finds something ends the wait of those that failed before it. */
HOT struct call_span call_span_of(const struct call *call, uint64_t from_ticks)
{
    const uint64_t began = call->poll ? call->recorder->polls.streak.began_ticks : 0;
    return (struct call_span){call->function, began ? began : from_ticks, call->end_ticks};
}

HOT bool is_null_process(int rank)
{
    return rank == library.abi.proc_null;
}

/* Partitioned and collective requests, which have no tag here, are not matched as messages. */
HOT bool is_persistent_post(const struct call *call)
{
    return call->has.tag && function_has(call->function, TRAIT_PERSISTENT);
}

HOT enum meeting_state meeting_state_of(const struct call *call)
{
    if (!call->has.tag)
        return MEETING_UNMATCHED;
    if (!UNLIKELY(!call->peer->channel) && !UNLIKELY(call->has.source && call->tag < 0))
        return MEETING_OPEN;
    if (is_null_process(call_peer_rank(call)))
        return MEETING_IDLE;
    const bool wildcard = call->has.source && (call->source < 0 || call->tag < 0);
    return wildcard && call->recorder->is_first ? MEETING_WILDCARD : MEETING_UNMATCHED;
}

HOT void note_post(const struct call *call)
{
    struct request_meeting *meeting = meetings_claim(call->recorder, call->posted);
    const enum meeting_state state = meeting_state_of(call);
    meeting->mpi_ticks = call->recorder->activity->totals.ticks;
    meeting->peer = call_party(call).peer;
    if (call->has.source && call->has.destination)
        channels_invalidate_communicator(call_party(call).communicator);
    if (state == MEETING_OPEN && !is_persistent_post(call)) {
        meeting->position = channels_advance(call->peer->channel, call->tag, call->start_ticks);
        meeting->state = MEETING_OPEN;
        return;
    }
    meeting->position.posted_ticks = call->start_ticks;
    meeting->position.tag = call->has.tag ? call->tag : request_meetings_no_tag(call->function);
    meeting->position.channel = call->has.tag ? call->peer->channel : 0;
    meeting->communicator = call_party(call).communicator;
    meeting->started = (uint8_t)state;
    meeting->state = is_persistent_post(call) ? MEETING_IDLE : (uint8_t)state;
}

HOT struct channel_position position_of_send(const struct call *call)
{
    const struct cached_peer *peer = peer_of_send(call);
    return peer->channel ? channels_advance(peer->channel, call->tag, call->start_ticks)
                         : (struct channel_position){0};
}

/* A plain probe leaves the message for the receive that follows. */
HOT struct channel_position position_of_receive(const struct call *call)
{
    const struct abi_status *layout = &library.abi.status;
    const struct cached_peer *peer = call->peer;
    if (UNLIKELY(call_party(call).awaited == SEGMENT_AWAITS_ANY_SOURCE) &&
        channels_communicator_is_valid(call_party(call).communicator))
        peer = peer_cache_find(call->recorder, PEER_RECEIVE, call->comm,
                               (int)abi_status_field(call->status, layout->source_at),
                               call->start_ticks);
    if (!peer->channel)
        return (struct channel_position){0};
    const int tag = (int)abi_status_field(call->status, layout->tag_at);
    return call->function == FUNCTION_Probe || call->function == FUNCTION_Iprobe
               ? channels_peek(peer->channel, tag, call->start_ticks)
               : channels_advance(peer->channel, tag, call->start_ticks);
}

HOT bool is_wanted_position(const struct call *call, const struct channel_position *position)
{
    return position->channel && meetings_want(position, call->end_ticks);
}

HOT uint32_t sole_peer_of(const struct call *call)
{
    const uint32_t peer = call_party(call).peer;
    if (!call->has.source || !call->has.destination || is_null_process(call->destination))
        return peer;
    return call->source == call->destination ? peer : SEGMENT_PEER_OTHER;
}

HOT void note_messages(const struct call *call, uint64_t from_ticks)
{
    const struct channel_position sent =
        call->has.destination ? position_of_send(call) : (struct channel_position){0};
    const struct channel_position received =
        call->has.source ? position_of_receive(call) : (struct channel_position){0};
    if (!sent.channel && !received.channel)
        return;
    if (is_wanted_position(call, &sent) || is_wanted_position(call, &received)) {
        struct channel_position positions[2];
        size_t count = 0;
        if (call->has.destination && (!call->has.source || !is_null_process(call->destination)))
            positions[count++] = sent;
        if (call->has.source && (!call->has.destination || !is_null_process(call->source)))
            positions[count++] = received;
        meetings_keep(call->recorder, call_span_of(call, from_ticks), positions, count);
    }
    meetings_leave(call->recorder, call_span_of(call, from_ticks), sole_peer_of(call));
}

/* In scans, MPI_Alltoallv and MPI_Alltoallw, a member that receives may have nothing from one that
 * sends. */
HOT uint32_t collective_flags(const struct call *call)
{
    if (call->function == FUNCTION_Barrier)
        return ARRIVAL_GIVES | ARRIVAL_TAKES;
    if (call->function == FUNCTION_Scan || call->function == FUNCTION_Exscan ||
        call->function == FUNCTION_Alltoallv || call->function == FUNCTION_Alltoallw)
        return 0;
    return (call->sent_bytes ? ARRIVAL_GIVES : 0) | (call->received_bytes ? ARRIVAL_TAKES : 0);
}

HOT void note_collective(const struct call *call, uint64_t from_ticks)
{
    if (!call->peer->channel)
        return;
    const struct channel_position position =
        channels_advance(call->peer->channel, (int)call->function, call->start_ticks);
    if (meetings_want(&position, call->end_ticks))
        meetings_keep_collective(call->recorder, call_span_of(call, from_ticks), position,
                                 library_handle(call->comm), collective_flags(call));
}

HOT void note_completion(const struct call *call, uint64_t from_ticks)
{
    const int completed = call->watching ? completed_requests(call) : 0;
    if (completed <= 0)
        return;
    const uint64_t start_ticks = call_span_of(call, from_ticks).start_ticks;
    if (call->has.indices || !call->prepared)
        meetings_complete(call->recorder, start_ticks, call->end_ticks, call->status, completed,
                          call->indices);
    else
        meetings_complete_all(call->recorder, start_ticks, call->end_ticks, call->status,
                              completed);
}

/* Not of neighbours alone, nor of a group that is only part of the communicator. */
HOT bool gathers_all_members(const struct call *call)
{
    const enum function_id id = call->function;
    if (function_known_class(id) == CLASS_COLLECTIVE)
        return !function_has(id, TRAIT_NEIGHBOURS);
    return call->has.new_comm && !call_is_of_new_members(call);
}

/* The call's time runs from `from_ticks`. */
HOT void note_meetings(const struct call *call, uint64_t from_ticks)
{
    if (call->has.new_request)
        note_post(call);
    else if (call->has.requests && call->has.status)
        note_completion(call, from_ticks);
    else if (call->has.comm && (call->has.source || call->has.destination) && !call->poll_failed)
        note_messages(call, from_ticks);
    else if (gathers_all_members(call))
        note_collective(call, from_ticks);
}
