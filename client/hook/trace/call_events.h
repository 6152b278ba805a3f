/* call_events.h - the events of a counted call, chosen by the roles that it has. Like a rule, it is
 * inlined into the wrapper, and passes only scalars on. */
#pragma once

#include "client/hook/rules/posts.h"
#include "client/hook/trace/fields.h"
#include "client/hook/trace/member_events.h"
#include "client/hook/trace/request_events.h"

HOT bool completes_requests(const struct call *call)
{
    return call->has.requests && call->has.status;
}

HOT bool begins_split_collective(const struct call *call)
{
    return call->has.file && call->has.count && !call->has.status && !call->has.new_request;
}

HOT bool ends_split_collective(const struct call *call)
{
    return call->has.file && !function_has(call->function, TRAIT_JOINT);
}

/* After the call has succeeded. */
HOT void trace_before_rule(const struct call *call)
{
    struct recorder *recorder = call->recorder;
    if (completes_requests(call) && UNLIKELY(call->traced) && call->watching)
        trace_claim_completed(recorder, call->indices, completed_requests(call));
    else if (call->has.peeked_request && UNLIKELY(call->traced))
        requests_look_up(library_handle(call->peeked_request), recorder->claims);
    else if (ends_split_collective(call) && UNLIKELY(call->traced))
        requests_look_up(file_key(call->file), recorder->claims);
}

HOT struct ring_event event_of(const struct call *call, enum trace_operation operation)
{
    struct ring_event event = tracer_event(call->site->place, call->start_ticks, call->end_ticks);
    event.operation = (uint8_t)operation;
    event.sent_bytes = call->sent_bytes;
    event.received_bytes = call->received_bytes;
    if (call->has.new_request) {
        event.flags = function_has(call->function, TRAIT_PERSISTENT) ? TRACE_DEFINES : TRACE_BEGINS;
        event.request = trace_request_id(call->posted);
    } else if (begins_split_collective(call) || ends_split_collective(call)) {
        event.flags = ends_split_collective(call) ? TRACE_ENDS : TRACE_BEGINS;
        event.request = trace_request_id(file_key(call->file));
    } else if (operation != TRACE_OTHER) {
        event.flags = TRACE_BLOCKING;
    }
    if (call->has.comm || call->has.window || call_is_collective(call))
        trace_set_group(&event, call_group(call));
    return event;
}

/* As note_post: only these have been given a place in their channel. */
HOT bool is_numbered(const struct call *call)
{
    return !call->has.new_request ||
           (call->has.tag && !function_has(call->function, TRAIT_PERSISTENT));
}

HOT void trace_send(const struct call *call)
{
    struct ring_event event = event_of(call, TRACE_SEND);
    const struct cached_peer *peer = peer_of_send(call);
    trace_set_group(&event, peer->group);
    event.received_bytes = 0;
    event.peer = trace_peer_of(call->destination, peer->party.peer);
    event.tag = call_send_tag(call);
    if (is_numbered(call))
        event.number = trace_message_number(peer->channel, event.tag, false);
    if (call->has.source && call->has.new_request)
        event.request = trace_exchange_send_id(call->posted);
    tracer_write(&call->recorder->tracer, event);
}

HOT void describe_status(const struct call *call, struct ring_event *event)
{
    const struct abi_status *layout = &library.abi.status;
    uint16_t channel = call->peer->channel;
    event->tag = trace_tag_of((int)abi_status_field(call->status, layout->tag_at));
    if (event->operation == TRACE_RECEIVE)
        event->received_bytes = abi_status_bytes(&library.abi.status, call->status);
    if (event->peer == TRACE_ANY) {
        const int source = (int)abi_status_field(call->status, layout->source_at);
        const mpi_word comm = library_handle(call->comm);
        const struct cached_peer *peer =
            peer_cache_slot(call->recorder, PEER_RECEIVE, comm, source);
        channel = peer_cache_holds(peer, comm, source) ? peer->channel : 0;
        event->peer = (int32_t)group_cache_member(&call->recorder->group_cache, call_group(call),
                                                  GROUP_REMOTE, source, call->start_ticks);
    }
    event->number = trace_message_number(channel, event->tag, event->operation == TRACE_PROBE);
}

HOT void trace_receive(const struct call *call)
{
    const bool leaves = call->function == FUNCTION_Probe || call->function == FUNCTION_Iprobe;
    struct ring_event event = event_of(call, leaves ? TRACE_PROBE : TRACE_RECEIVE);
    event.flags |= call->has.destination ? TRACE_SAME_CALL : 0;
    event.sent_bytes = 0;
    event.peer = trace_peer_of(call->source, call_party(call).peer);
    if (call->has.status) {
        describe_status(call, &event);
    } else {
        event.tag = trace_tag_of(call->has.receive_tag ? call->receive_tag : call->tag);
        if (is_numbered(call) && event.tag >= 0)
            event.number = trace_message_number(call->peer->channel, event.tag, false);
    }
    tracer_write(&call->recorder->tracer, event);
}

HOT void trace_collective(const struct call *call)
{
    struct ring_event event = event_of(call, TRACE_COLLECTIVE);
    event.peer = call->has.root ? root_of(call) : TRACE_NOBODY;
    event.tag = (int32_t)call->function;
    event.number = trace_collective_number(call_group(call));
    tracer_write(&call->recorder->tracer, event);
    if (function_has(call->function, TRAIT_NEIGHBOURS)) {
        const struct ring_event copy = event;
        trace_neighbours(call->recorder, &copy, library_handle(call->comm), blocks_received(call));
    }
}

HOT enum trace_operation one_sided_operation(const struct call *call)
{
    switch (call->function) {
    case FUNCTION_Get:
    case FUNCTION_Rget:
        return TRACE_GET;
    case FUNCTION_Win_post:
        return TRACE_POST;
    case FUNCTION_Win_start:
        return TRACE_START;
    case FUNCTION_Win_complete:
        return TRACE_COMPLETE;
    case FUNCTION_Win_wait:
    case FUNCTION_Win_test:
        return TRACE_EXPOSED;
    case FUNCTION_Win_lock:
    case FUNCTION_Win_lock_all:
        return TRACE_LOCK;
    case FUNCTION_Win_unlock:
    case FUNCTION_Win_unlock_all:
        return TRACE_UNLOCK;
    default:
        return call->has.type ? TRACE_PUT : TRACE_FLUSH;
    }
}

HOT void trace_one_sided(const struct call *call)
{
    const enum trace_operation operation = one_sided_operation(call);
    struct recorder *recorder = call->recorder;
    struct ring_event event = event_of(call, operation);
    if (operation >= TRACE_POST && operation <= TRACE_EXPOSED) {
        const struct ring_event copy = event;
        trace_epoch(recorder, &copy, call_group(call));
        return;
    }
    event.peer = TRACE_ANY;
    if (call->has.destination)
        event.peer = call->destination < 0 ? TRACE_NOBODY : (int32_t)target_of(call);
    event.tag = call->has.lock_type && call->lock_type == library.abi.lock_exclusive;
    tracer_write(&recorder->tracer, event);
}

HOT void trace_local_call(const struct call *call)
{
    struct recorder *recorder = call->recorder;
    const bool is_file = function_known_class(call->function) == CLASS_FILE;
    struct ring_event event = event_of(call, is_file ? TRACE_FILE : TRACE_OTHER);
    if (call->function == FUNCTION_Mrecv)
        event.received_bytes = 0; /* its probe has them */
    if (ends_split_collective(call) && recorder->claims[0].arriving)
        event.received_bytes = library_file_bytes(call->status, recorder->claims[0].bytes);
    if (call->has.cancelled_request)
        recorder->cancelled = library_handle_at(call->cancelled_request, 0);
    if (call->has.freed_request) {
        event.flags = TRACE_ENDS | TRACE_FREED;
        event.request = trace_request_id(recorder->handles[0]);
    }
    tracer_write(&recorder->tracer, event);
}

HOT void trace_failed_poll(const struct call *call, uint64_t mpi_ticks)
{
    struct tracer *tracer = &call->recorder->tracer;
    if (tracer_extend_polls(tracer, call->end_ticks, mpi_ticks))
        return;
    struct ring_event event = event_of(call, TRACE_POLLS);
    const union segment_party party = call_party(call);
    if (party.communicator) {
        event.communicator = channels_label(party.communicator)->id;
        event.members = channels_label(party.communicator)->size;
    }
    event.flags = 0;
    event.peer = segment_party_peer(party);
    event.sent_bytes = mpi_ticks;
    event.number = 1;
    tracer_open_polls(tracer, &event);
}

/* After the call has been counted, with `mpi_ticks` of which `own_ticks` were in this very call. */
HOT void trace_call(const struct call *call, int result, uint64_t mpi_ticks, uint64_t own_ticks)
{
    struct recorder *recorder = call->recorder;
    const uint64_t start = call->start_ticks, end = call->end_ticks;
    if (call->poll && !call->poll_failed)
        tracer_close_polls(&recorder->tracer, start, mpi_ticks - own_ticks);
    if (result != 0)
        trace_failure(recorder, start, end, call->requests,
                      completes_requests(call) && call->watching ? call_request_count(call) : 0);
    else if (call->poll_failed)
        trace_failed_poll(call, mpi_ticks);
    else if (completes_requests(call))
        trace_completion(recorder, start, end, call->indices, call->status,
                         call->watching ? completed_requests(call) : 0);
    else if (call->has.requests)
        trace_start(recorder, start, end, call->requests, call_request_count(call));
    else if (call->has.peeked_request)
        trace_peek(recorder, start, end, library_handle(call->peeked_request), call->status);
    else if (call_is_collective(call))
        trace_collective(call);
    else if (call->has.window)
        trace_one_sided(call);
    else if (!call->has.destination && !call->has.source)
        trace_local_call(call);
    else {
        if (call->has.destination)
            trace_send(call);
        if (call->has.source)
            trace_receive(call);
    }
}
