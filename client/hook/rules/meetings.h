/* meetings.h - which meetings a call that has succeeded took part in, by the roles that it has.
 */
#pragma once

#include "client/hook/rules/point_to_point.h"
#include "client/hook/waits/meetings.h"

/* A poll that finds something ends the wait of those that failed before it. */
HOT struct stay stay_of(const struct call *call, uint64_t from_ticks)
{
    const uint64_t began = call->poll ? call->recorder->polls.streak.began_ticks : 0;
    return (struct stay){call->function, began ? began : from_ticks, call->end_ticks};
}

HOT bool is_null_process(int rank)
{
    return rank == library.family.proc_null;
}

/* Partitioned and collective requests, which have no tag here, are not matched as messages. */
HOT bool is_persistent_post(const struct call *call)
{
    return call->has.tag && function_has(call->function, TRAIT_PERSISTENT);
}

HOT enum posting_state posting_state_of(const struct call *call)
{
    if (!call->has.tag)
        return POSTING_FOREIGN;
    if (!UNLIKELY(!call->route->channel) && !UNLIKELY(call->has.source && call->tag < 0))
        return POSTING_OPEN;
    if (is_null_process(call_route_rank(call)))
        return POSTING_IDLE;
    const bool wild = call->has.source && (call->source < 0 || call->tag < 0);
    return wild && call->recorder->is_first ? POSTING_WILD : POSTING_FOREIGN;
}

HOT void attend_post(const struct call *call)
{
    struct posting *posting = meetings_claim(call->recorder, call->posted);
    const enum posting_state state = posting_state_of(call);
    posting->mpi_ticks = call->recorder->activity->totals.ticks;
    posting->peer = call_party(call).peer;
    if (call->has.source && call->has.destination)
        channels_spoil_communicator(call_party(call).communicator);
    if (state == POSTING_OPEN && !is_persistent_post(call)) {
        posting->turn = channels_take_turn(call->route->channel, call->tag, call->start_ticks);
        posting->state = POSTING_OPEN;
        return;
    }
    posting->turn.posted_ticks = call->start_ticks;
    posting->turn.tag = call->tag;
    posting->turn.channel = call->has.tag ? call->route->channel : 0;
    posting->communicator = call_party(call).communicator;
    posting->started = (uint8_t)state;
    posting->state = is_persistent_post(call) ? POSTING_IDLE : (uint8_t)state;
}

HOT struct turn turn_of_send(const struct call *call)
{
    const struct route *route = route_of_send(call);
    return route->channel ? channels_take_turn(route->channel, call->tag, call->start_ticks)
                          : (struct turn){0};
}

/* A plain probe leaves the message for the receive that follows. */
HOT struct turn turn_of_receive(const struct call *call)
{
    const struct family_status *layout = &library.family.status;
    const struct route *route = call->route;
    if (UNLIKELY(call_party(call).awaited == SEGMENT_AWAITS_ANY_SOURCE) &&
        channels_follow(call_party(call).communicator))
        route = routes_find(call->recorder, ROUTE_RECEIVE, call->comm,
                            (int)family_status_field(call->status, layout->source_at),
                            call->start_ticks);
    if (!route->channel)
        return (struct turn){0};
    const int tag = (int)family_status_field(call->status, layout->tag_at);
    return call->function == FUNCTION_Probe || call->function == FUNCTION_Iprobe
               ? channels_next_turn(route->channel, tag, call->start_ticks)
               : channels_take_turn(route->channel, tag, call->start_ticks);
}

HOT bool is_wanted_turn(const struct call *call, const struct turn *turn)
{
    return turn->channel && meetings_want(turn, call->end_ticks);
}

HOT uint32_t sole_peer_of(const struct call *call)
{
    const uint32_t peer = call_party(call).peer;
    if (!call->has.source || !call->has.destination || is_null_process(call->destination))
        return peer;
    return call->source == call->destination ? peer : SEGMENT_PEER_OTHER;
}

HOT void attend_messages(const struct call *call, uint64_t from_ticks)
{
    const struct turn sent = call->has.destination ? turn_of_send(call) : (struct turn){0};
    const struct turn received = call->has.source ? turn_of_receive(call) : (struct turn){0};
    if (!sent.channel && !received.channel)
        return;
    if (is_wanted_turn(call, &sent) || is_wanted_turn(call, &received)) {
        struct turn turns[2];
        size_t count = 0;
        if (call->has.destination && (!call->has.source || !is_null_process(call->destination)))
            turns[count++] = sent;
        if (call->has.source && (!call->has.destination || !is_null_process(call->source)))
            turns[count++] = received;
        meetings_keep(call->recorder, stay_of(call, from_ticks), turns, count);
    }
    meetings_leave(call->recorder, stay_of(call, from_ticks), sole_peer_of(call));
}

/* In those that are left out, a member that receives may have nothing from one that sends. */
HOT uint32_t collective_flags(const struct call *call)
{
    if (call->function == FUNCTION_Barrier)
        return ARRIVAL_GIVES | ARRIVAL_TAKES;
    if (call->function == FUNCTION_Scan || call->function == FUNCTION_Exscan ||
        call->function == FUNCTION_Alltoallv || call->function == FUNCTION_Alltoallw)
        return 0;
    return (call->sent_bytes ? ARRIVAL_GIVES : 0) | (call->received_bytes ? ARRIVAL_TAKES : 0);
}

HOT void attend_collective(const struct call *call, uint64_t from_ticks)
{
    if (!call->route->channel)
        return;
    const struct turn turn =
        channels_take_turn(call->route->channel, (int)call->function, call->start_ticks);
    if (meetings_want(&turn, call->end_ticks))
        meetings_keep_collective(call->recorder, stay_of(call, from_ticks), turn,
                                 library_handle(call->comm), collective_flags(call));
}

HOT void attend_completion(const struct call *call, uint64_t from_ticks)
{
    const int completed = call->watching ? completed_requests(call) : 0;
    if (completed <= 0)
        return;
    const uint64_t start_ticks = stay_of(call, from_ticks).start_ticks;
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
    return call->has.comm && call->has.new_comm && id != FUNCTION_Comm_create_group &&
           id != FUNCTION_Intercomm_create;
}

/* The call's time runs from `from_ticks`. */
HOT void attend(const struct call *call, uint64_t from_ticks)
{
    if (call->has.new_request)
        attend_post(call);
    else if (call->has.requests && call->has.status)
        attend_completion(call, from_ticks);
    else if (call->has.comm && (call->has.source || call->has.destination) && !call->poll_failed)
        attend_messages(call, from_ticks);
    else if (gathers_all_members(call))
        attend_collective(call, from_ticks);
}
