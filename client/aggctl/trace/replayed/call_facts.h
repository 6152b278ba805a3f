/* call_facts.h - what every rendering asks of a replayed event. */
#pragma once

#include "aggregatord/analysis/replay/visitor.h"

/* "send", "lock"; NULL for an event that deals with no peer, communicator or file. */
static inline const char *event_operation_name(const struct trace_event *event)
{
    static const char *const names[TRACE_OPERATION_COUNT] = {
        [TRACE_SEND] = "send",
        [TRACE_RECEIVE] = "receive",
        [TRACE_PROBE] = "probe",
        [TRACE_COLLECTIVE] = "collective",
        [TRACE_NEIGHBOUR] = "neighbour",
        [TRACE_PUT] = "put",
        [TRACE_GET] = "get",
        [TRACE_POST] = "post",
        [TRACE_START] = "start",
        [TRACE_COMPLETE] = "complete",
        [TRACE_EXPOSED] = "wait",
        [TRACE_LOCK] = "lock",
        [TRACE_UNLOCK] = "unlock",
        [TRACE_FLUSH] = "flush",
        [TRACE_FILE] = "file",
    };
    return event->shape.operation < TRACE_OPERATION_COUNT ? names[event->shape.operation] : NULL;
}

static inline bool event_has_tag(const struct trace_event *event)
{
    const enum trace_operation operation = event->shape.operation;
    return operation == TRACE_SEND || operation == TRACE_RECEIVE || operation == TRACE_PROBE;
}

/* Sent and received. */
static inline uint64_t event_bytes(const struct trace_event *event)
{
    return event_operation_name(event) ? event->sent_bytes + event->received_bytes : 0;
}

static inline const struct trace_event *call_event(const struct replayed_call *call)
{
    return &call->events[0].event;
}

static inline bool call_is_unfinished(const struct replayed_call *call)
{
    return call_event(call)->shape.flags & TRACE_UNFINISHED;
}
