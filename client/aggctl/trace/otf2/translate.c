/* translate.c - as in Score-P's traces, what a call begins is recorded at its start, and what it
 * ends at its end. */
#include "client/aggctl/trace/otf2/translate.h"

#include "client/aggctl/trace/otf2/collectives.h"
#include "client/aggctl/trace/replayed/call_facts.h"
#include "proto/function.h"

#include <errno.h>
#include <stdlib.h>

struct translation {
    const struct replayed_call *call;
    struct otf2_definitions *definitions;
    struct sorter *sorter;
    size_t lane;
    uint64_t ns;
    bool is_end; /* of the call; else it is at the start */
    int result;
};

#define ADD(translation, kind, ...) \
    add(translation, &(struct otf2_record){kind, (translation)->ns, {__VA_ARGS__}})

static void add(struct translation *at, const struct otf2_record *record)
{
    if (at->result == 0)
        at->result = sorter_add(at->sorter, at->lane, record);
}

static bool is_blocking(const struct trace_shape *shape)
{
    return shape->flags & TRACE_BEGINS && shape->flags & TRACE_ENDS;
}

static bool has_peer(const struct translation *at, const struct trace_shape *shape)
{
    return (uint32_t)shape->peer < at->definitions->run->source->world_size;
}

/* Several open requests may have one handle, but not one match, unless a rank sends to itself. */
static uint64_t request_of(const struct replayed_event *replayed)
{
    const struct trace_event *event = &replayed->event;
    if (!replayed->match)
        return (uint64_t)event->request << 2;
    const enum trace_operation operation = event->shape.operation;
    return replayed->match << 2 | (operation == TRACE_SEND      ? 1U
                                   : operation == TRACE_RECEIVE ? 2U
                                                                : 3U);
}

static void add_message(struct translation *at, const struct replayed_event *replayed)
{
    const struct trace_shape *shape = &replayed->event.shape;
    const bool sends = shape->operation == TRACE_SEND, blocks = is_blocking(shape);
    const uint64_t request = request_of(replayed);
    if (sends ? !has_peer(at, shape) : shape->peer == TRACE_NOBODY)
        return;
    if (at->is_end && shape->flags & TRACE_CANCELLED) {
        ADD(at, RECORD_CANCELLED, request);
    } else if (sends == at->is_end) {
        if (!blocks)
            ADD(at, sends ? RECORD_SEND_END : RECORD_RECEIVE_BEGIN, request);
    } else if (has_peer(at, shape) && (sends || !(shape->flags & TRACE_FREED))) {
        ADD(at,
            sends ? (blocks ? RECORD_SEND : RECORD_SEND_BEGIN)
                  : (blocks ? RECORD_RECEIVE : RECORD_RECEIVE_END),
            (uint32_t)shape->peer, otf2_communicator_of(at->definitions, shape, at->call->rank),
            (uint32_t)shape->tag, event_bytes(&replayed->event), blocks ? 0 : request);
    }
}

/* OTF2 has no operation for those of neighbours or of a file, which are only entered and left. */
static void add_collective(struct translation *at, const struct replayed_event *replayed)
{
    const struct trace_event *event = &replayed->event;
    const struct trace_shape *shape = &event->shape;
    const struct otf2_collective kind = otf2_collective_of((uint32_t)shape->tag);
    const bool blocks = is_blocking(shape);
    if (!kind.role || call_is_unfinished(at->call))
        return;
    if (kind.role == OTF2_REGION_ROLE_RMA)
        ADD(at, at->is_end ? RECORD_WINDOW_END : RECORD_WINDOW_BEGIN,
            otf2_window_of(at->definitions, shape, at->call->rank), kind.operation);
    else if (at->is_end)
        ADD(at, blocks ? RECORD_COLLECTIVE_END : RECORD_COLLECTIVE_COMPLETE, kind.operation,
            otf2_communicator_of(at->definitions, shape, at->call->rank),
            has_peer(at, shape) ? (uint32_t)shape->peer + 1 : 0, event->sent_bytes,
            event->received_bytes, blocks ? 0 : request_of(replayed));
    else if (blocks)
        ADD(at, RECORD_COLLECTIVE_BEGIN, 0);
    else
        ADD(at, RECORD_COLLECTIVE_REQUEST, request_of(replayed));
}

/* -1 for a plain put or get. */
static int atomic_type_of(enum function_id function)
{
    switch (function) {
    case FUNCTION_Accumulate:
    case FUNCTION_Raccumulate:
        return OTF2_RMA_ATOMIC_TYPE_ACCUMULATE;
    case FUNCTION_Get_accumulate:
    case FUNCTION_Rget_accumulate:
    case FUNCTION_Fetch_and_op:
        return OTF2_RMA_ATOMIC_TYPE_FETCH_AND_ACCUMULATE;
    case FUNCTION_Compare_and_swap:
        return OTF2_RMA_ATOMIC_TYPE_COMPARE_AND_SWAP;
    default:
        return -1;
    }
}

/* Only a request tells when an access was complete. */
static void add_access(struct translation *at, const struct trace_event *event)
{
    const struct trace_shape *shape = &event->shape;
    if (!has_peer(at, shape) || (at->is_end && is_blocking(shape)))
        return;
    const OTF2_RmaWinRef window = otf2_window_of(at->definitions, shape, at->call->rank);
    const int atomic = atomic_type_of(shape->function);
    if (at->is_end)
        ADD(at, RECORD_ONE_SIDED_END, window, event->request);
    else if (atomic >= 0)
        ADD(at, RECORD_ATOMIC, window, (uint32_t)shape->peer, (uint64_t)atomic, event->sent_bytes,
            event->received_bytes, event->request);
    else
        ADD(at, shape->operation == TRACE_PUT ? RECORD_PUT : RECORD_GET, window,
            (uint32_t)shape->peer, event_bytes(event), event->request);
}

static void add_lock(struct translation *at, const struct trace_shape *shape)
{
    const bool locks = shape->operation == TRACE_LOCK;
    if (locks == at->is_end || !(has_peer(at, shape) || shape->peer == TRACE_ANY))
        return;
    ADD(at,
        locks                              ? RECORD_LOCK
        : shape->operation == TRACE_UNLOCK ? RECORD_UNLOCK
                                           : RECORD_FLUSH,
        otf2_window_of(at->definitions, shape, at->call->rank),
        has_peer(at, shape) ? (uint32_t)shape->peer : OTF2_UNDEFINED_UINT32,
        shape->tag == 1 ? OTF2_LOCK_EXCLUSIVE : OTF2_LOCK_SHARED);
}

/* One record stands for the events of all peers. */
static void add_epoch(struct translation *at, const struct trace_shape *shape)
{
    const struct replayed_call *call = at->call;
    uint64_t *peers = calloc(call->event_count, sizeof *peers);
    if (!peers) {
        at->result = -1;
        return;
    }
    uint32_t count = 0;
    OTF2_RmaWinRef window = 0;
    for (const struct replayed_event *each = call->events; each < call->events + call->event_count;
         each++) {
        window = otf2_window_of(at->definitions, &each->event.shape, call->rank);
        if (has_peer(at, &each->event.shape))
            peers[count++] = (uint32_t)each->event.shape.peer;
    }
    const bool closes = shape->operation == TRACE_COMPLETE || shape->operation == TRACE_EXPOSED;
    ADD(at, RECORD_GROUP_SYNC, window, otf2_group_of(at->definitions, peers, count),
        closes ? OTF2_RMA_SYNC_LEVEL_PROCESS | OTF2_RMA_SYNC_LEVEL_MEMORY
               : OTF2_RMA_SYNC_LEVEL_NONE);
    free(peers);
}

static void add_event(struct translation *at, const struct replayed_event *replayed)
{
    const struct trace_shape *shape = &replayed->event.shape;
    if (shape->flags & TRACE_FAILED || (at->is_end && call_is_unfinished(at->call)))
        return;
    const bool is_due = shape->flags & (at->is_end ? TRACE_ENDS : TRACE_BEGINS);
    switch (shape->operation) {
    case TRACE_GAP:
        ADD(at, RECORD_MEASUREMENT, at->is_end ? OTF2_MEASUREMENT_ON : OTF2_MEASUREMENT_OFF);
        break;
    case TRACE_SEND:
    case TRACE_RECEIVE:
        if (is_due)
            add_message(at, replayed);
        break;
    case TRACE_COLLECTIVE:
        if (is_due)
            add_collective(at, replayed);
        break;
    case TRACE_PUT:
    case TRACE_GET:
        if (is_due)
            add_access(at, &replayed->event);
        break;
    case TRACE_LOCK:
    case TRACE_UNLOCK:
    case TRACE_FLUSH:
        add_lock(at, shape);
        break;
    case TRACE_POST:
    case TRACE_START:
    case TRACE_COMPLETE:
    case TRACE_EXPOSED:
        if (at->is_end && replayed == at->call->events)
            add_epoch(at, shape);
        break;
    default:
        break;
    }
}

int otf2_translate(const struct replayed_call *call, struct otf2_definitions *definitions,
                   struct sorter *sorter)
{
    const struct trace_event *first = call_event(call);
    struct translation at = {.call = call,
                             .definitions = definitions,
                             .sorter = sorter,
                             .lane = traced_run_lane(definitions->run, call->rank, call->thread),
                             .ns = first->start_ns};
    const uint32_t site = otf2_site_of(definitions, &first->shape);
    ADD(&at, RECORD_ENTER, site);
    for (size_t i = 0; i < call->event_count; i++)
        add_event(&at, &call->events[i]);
    at.is_end = true;
    at.ns = first->end_ns;
    for (size_t i = 0; i < call->event_count; i++)
        add_event(&at, &call->events[i]);
    ADD(&at, RECORD_LEAVE, site, call->wait_ns,
        call->wait_ns && call->cause >= 0 ? (uint32_t)call->cause + 1 : 0,
        first->shape.operation == TRACE_POLLS ? first->number : 0);
    if (definitions->failed)
        errno = ENOMEM;
    return definitions->failed ? -1 : at.result;
}
