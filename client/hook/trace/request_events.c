/* request_events.c - what is in requests.h is exact, and decides what a request is. A thread's
 * posts may have lost a request, so they only add its number, and what a trace that began later
 * cannot know. */
#include "client/hook/trace/request_events.h"

#include "client/hook/thread/requests.h"
#include "client/hook/trace/fields.h"

void trace_claim_completed(struct recorder *recorder, const int *indices, int completed)
{
    if (library.concurrent)
        return; /* they were claimed before the call */
    const struct handle_map map = pending.map;
    for (int i = 0; i < completed; i++) {
        const size_t index = (size_t)(indices ? indices[i] : i) % RECORDER_REQUESTS;
        const struct tracked_request *entry = handle_map_find(&map, recorder->handles[index]);
        recorder->claims[index] = entry ? *entry : (struct tracked_request){0};
    }
}

HOT bool was_cancelled(const void *status)
{
    const struct abi_status *layout = &library.abi.status;
    return abi_status_field(status, layout->cancelled_at) & layout->cancelled_mask;
}

/* What the ends of one call's requests share. */
struct completion {
    struct recorder *recorder;
    uint64_t start_ticks;
    uint64_t end_ticks;
    uint8_t flags; /* of the next event */
};

HOT struct ring_event end_of(const struct completion *call, uint32_t request_id)
{
    struct ring_event event =
        tracer_event(call->recorder->site->place, call->start_ticks, call->end_ticks);
    event.flags = call->flags;
    event.request = request_id;
    return event;
}

HOT void write_end(struct completion *call, struct ring_event event)
{
    tracer_write(&call->recorder->tracer, event);
    call->flags = TRACE_ENDS | TRACE_SAME_CALL;
}

/* A receive from the null process, or of a message that a probe has taken, has no group. Its status
 * may hold anything. */
HOT bool has_message(const struct tracked_request *claim, const void *status)
{
    return claim->arriving && !UNLIKELY(!claim->group) && !UNLIKELY(claim->kind == REQUEST_READ) &&
           !UNLIKELY(was_cancelled(status));
}

HOT void end_receive(struct completion *call, mpi_word request, uint16_t group, const void *status,
                     uint32_t number)
{
    const struct abi_status *layout = &library.abi.status;
    const uint32_t peer =
        group_cache_member(&call->recorder->group_cache, group, GROUP_REMOTE,
                           (int)abi_status_field(status, layout->source_at), call->start_ticks);
    struct ring_event event = end_of(call, trace_request_id(request));
    event.operation = TRACE_RECEIVE;
    trace_set_group(&event, group);
    event.peer = (int32_t)peer;
    event.tag = (int32_t)abi_status_field(status, layout->tag_at);
    event.received_bytes = abi_status_bytes(layout, status);
    event.number = number;
    write_end(call, event);
}

HOT bool is_exchange(const struct post *post)
{
    return post->state == POST_OTHER &&
           (post->function == FUNCTION_Isendrecv || post->function == FUNCTION_Isendrecv_replace);
}

/* It is persistent and inactive, or a peek has ended it. */
HOT bool has_ended_before(const struct tracked_request *claim)
{
    return claim->serial && !claim->arriving &&
           (!claim->active || claim->kind <= REQUEST_PERSISTENT_RECEIVE);
}

/* This call has closed its post. */
HOT bool has_closed(const struct completion *call, const struct post *post)
{
    return post && post->ended_ticks == call->end_ticks;
}

HOT bool was_posted_untraced(const struct completion *call, const struct post *post)
{
    return post->posted_ticks < call->recorder->tracer.since_ticks;
}

static void describe_early_send(struct ring_event *event, struct post *post)
{
    event->operation = TRACE_SEND;
    trace_set_group(event, post->group);
    event->peer = (int32_t)post->peer;
    event->tag = post->tag;
    event->number = trace_post_number(post);
    post->ended_ticks = 0; /* the wait may have its handle again, for another send */
}

/* For any request, at the cost of some tests. Returns the flags of the call's next event. */
static __attribute__((noinline)) uint8_t end_request(struct completion call, mpi_word request,
                                                     const struct tracked_request *claim,
                                                     const void *status)
{
    struct recorder *recorder = call.recorder;
    struct post *post = post_table_find(recorder->posts, request);
    struct ring_event event = end_of(&call, trace_request_id(request));
    if (has_ended_before(claim))
        return call.flags;
    if (claim->arriving && claim->kind == REQUEST_READ) {
        event.operation = TRACE_FILE;
        event.received_bytes = library_file_bytes(status, claim->bytes);
    } else if ((claim->arriving || request == recorder->cancelled) && was_cancelled(status)) {
        event.flags |= TRACE_CANCELLED;
    } else if (claim->arriving && claim->site.function != FUNCTION_Imrecv) {
        event.received_bytes = abi_received_bytes(&library.abi, status);
    } else if (has_closed(&call, post) && was_posted_untraced(&call, post) &&
               post->started != POST_COLLECTIVE && post->direction == MESSAGE_SENT) {
        describe_early_send(&event, post);
    }
    if (request == recorder->cancelled)
        recorder->cancelled = 0;
    if (has_message(claim, status))
        end_receive(&call, request, claim->group, status,
                    has_closed(&call, post) ? trace_post_number(post) : 0);
    else
        write_end(&call, event);
    if (post && is_exchange(post))
        write_end(&call, end_of(&call, trace_exchange_send_id(request)));
    return call.flags;
}

HOT void write_if_none_ended(const struct completion *call)
{
    struct ring_event event = end_of(call, 0);
    event.flags = 0;
    if (UNLIKELY(!(call->flags & TRACE_SAME_CALL)))
        tracer_write(&call->recorder->tracer, event);
}

void trace_completion(struct recorder *recorder, uint64_t start_ticks, uint64_t end_ticks,
                      const int *indices, const void *statuses, int completed)
{
    struct completion call = {recorder, start_ticks, end_ticks, TRACE_ENDS};
    for (int i = 0; i < completed; i++) {
        const size_t index = (size_t)(indices ? indices[i] : i) % RECORDER_REQUESTS;
        const mpi_word request = recorder->handles[index];
        if (request == library.request_null)
            continue;
        const struct tracked_request *claim = &recorder->claims[index];
        const void *status = (const char *)statuses + (size_t)i * library.abi.status.size;
        const struct post *post = post_table_find(recorder->posts, request);
        const bool is_usual = has_closed(&call, post) && request != recorder->cancelled;
        if (is_usual && has_message(claim, status))
            end_receive(&call, request, claim->group, status, trace_post_number(post));
        else if (is_usual && !claim->serial && !was_posted_untraced(&call, post))
            write_end(&call, end_of(&call, trace_request_id(request)));
        else
            call.flags = end_request(call, request, claim, status);
    }
    write_if_none_ended(&call);
}

void trace_peek(struct recorder *recorder, uint64_t start_ticks, uint64_t end_ticks,
                mpi_word request, const void *status)
{
    struct completion call = {recorder, start_ticks, end_ticks, TRACE_ENDS};
    if (recorder->claims[0].arriving)
        call.flags = end_request(call, request, recorder->claims, status);
    write_if_none_ended(&call);
}

/* `post` may be NULL. */
HOT void describe_start(struct ring_event *event, const struct tracked_request *request,
                        const struct post *post)
{
    trace_set_group(event, request->group);
    if (post && post->state == POST_MESSAGE)
        event->number = trace_post_number(post);
    if (request->kind == REQUEST_PERSISTENT_SEND) {
        event->operation = TRACE_SEND;
        event->peer = (int32_t)request->peer;
        event->tag = request->tag;
        event->sent_bytes = request->bytes;
    } else if (request->kind == REQUEST_PERSISTENT_COLLECTIVE) {
        event->operation = TRACE_COLLECTIVE;
        event->sent_bytes = request->bytes;
        event->received_bytes = request->received_bytes;
    } else {
        event->operation = TRACE_RECEIVE;
        if (event->number) {
            event->peer = (int32_t)post->peer;
            event->tag = post->tag;
        }
    }
}

/* MPICH leaves a request with the null process inactive, so no wait may ever report its end. */
HOT bool is_with_nobody(const struct tracked_request *request, const struct post *post)
{
    if (request->kind == REQUEST_PERSISTENT_RECEIVE)
        return !request->group;
    return !requests_is_persistent(request) && post && post->started == POST_IDLE;
}

void trace_start(struct recorder *recorder, uint64_t start_ticks, uint64_t end_ticks,
                 const void *requests, int count)
{
    bool has_written = false;
    for (int i = 0; i < count; i++) {
        const mpi_word handle = library_handle_at(requests, (size_t)i);
        struct tracked_request request = {0};
        requests_look_up(handle, &request);
        struct ring_event event = tracer_event(recorder->site->place, start_ticks, end_ticks);
        event.flags = TRACE_BEGINS;
        event.request = trace_request_id(handle);
        const struct post *post = post_table_find(recorder->posts, handle);
        if (is_with_nobody(&request, post))
            event.flags |= TRACE_ENDS;
        else if (requests_is_persistent(&request))
            describe_start(&event, &request, post);
        trace_write_next(recorder, event, &has_written);
    }
    if (!has_written)
        tracer_write(&recorder->tracer,
                     tracer_event(recorder->site->place, start_ticks, end_ticks));
}

void trace_failure(struct recorder *recorder, uint64_t start_ticks, uint64_t end_ticks,
                   const void *requests, int count)
{
    struct ring_event event = tracer_event(recorder->site->place, start_ticks, end_ticks);
    bool has_written = false;
    event.flags = TRACE_FAILED;
    trace_write_next(recorder, event, &has_written);
    event.flags |= TRACE_ENDS;
    for (size_t i = 0; i < (size_t)count; i++) {
        event.request = trace_request_id(recorder->handles[i]);
        if (library_handle_at(requests, i) != recorder->handles[i])
            trace_write_next(recorder, event, &has_written);
    }
}
