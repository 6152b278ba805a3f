/* request_events.c - what is in requests.h is exact, and decides what a request is. A thread's
 * meetings may have lost a request, so they only add its number, and what a trace that began later
 * cannot know. */
#include "client/hook/trace/request_events.h"

#include "client/hook/thread/requests.h"
#include "client/hook/trace/fields.h"

void trace_claim_completed(struct recorder *recorder, const int *indices, int completed)
{
    for (int i = 0; i < completed && !library.concurrent; i++) {
        const size_t index = (size_t)(indices ? indices[i] : i) % RECORDER_REQUESTS;
        requests_look_up(recorder->handles[index], &recorder->claims[index]);
    }
}

HOT bool was_cancelled(const void *status)
{
    const struct abi_status *layout = &library.abi.status;
    return abi_status_field(status, layout->cancelled_at) & layout->cancelled_mask;
}

/* A receive from the null process, or of a message that a probe has taken, has no group. Its status
 * may hold anything. */
HOT void describe_arrival(struct recorder *recorder, struct ring_event *event,
                          const struct tracked_request *claim, const void *status)
{
    const struct abi_status *layout = &library.abi.status;
    if (UNLIKELY(claim->kind == REQUEST_READ)) {
        event->operation = TRACE_FILE;
        event->received_bytes = library_file_bytes(status, claim->bytes);
        return;
    }
    if (claim->site.function != FUNCTION_Imrecv)
        event->received_bytes = abi_received_bytes(&library.abi, status);
    if (UNLIKELY(was_cancelled(status))) {
        event->flags |= TRACE_CANCELLED;
    } else if (claim->group) {
        event->operation = TRACE_RECEIVE;
        trace_set_group(event, claim->group);
        event->peer = (int32_t)group_cache_member(
            &recorder->group_cache, claim->group, GROUP_REMOTE,
            (int)abi_status_field(status, layout->source_at), event->start_ticks);
        event->tag = (int32_t)abi_status_field(status, layout->tag_at);
    }
}

/* A send that was posted before the trace began. */
static COLD void write_early_send(struct recorder *recorder, struct request_meeting *meeting,
                                  uint64_t start_ticks, bool *has_written)
{
    const struct channel *channel = &channels[meeting->position.channel];
    const struct segment_communicator *label = channels_label(channel->communicator);
    struct ring_event event =
        tracer_event(recorder->site->place, start_ticks, meeting->ended_ticks);
    event.operation = TRACE_SEND;
    event.flags = TRACE_ENDS;
    event.request = trace_request_id(meeting->request);
    event.communicator = label->id;
    event.members = label->size;
    event.peer = (int32_t)channel->peer;
    event.tag = meeting->position.tag;
    event.number = trace_position_number(&meeting->position);
    meeting->ended_ticks = 0; /* the wait may have its handle again, for another send */
    trace_write_next(recorder, event, has_written);
}

HOT bool is_exchange(const struct request_meeting *meeting)
{
    return meeting->state == MEETING_UNMATCHED &&
           (meeting->position.tag == request_meetings_no_tag(FUNCTION_Isendrecv) ||
            meeting->position.tag == request_meetings_no_tag(FUNCTION_Isendrecv_replace));
}

/* It is persistent and inactive, or a peek has ended it. */
HOT bool has_ended_before(const struct tracked_request *claim)
{
    return claim->serial && !claim->arriving &&
           (!claim->active || claim->kind <= REQUEST_PERSISTENT_RECEIVE);
}

void trace_completion(struct recorder *recorder, uint64_t start_ticks, uint64_t end_ticks,
                      const int *indices, const void *statuses, int completed)
{
    bool has_written = false;
    for (int i = 0; i < completed; i++) {
        const size_t index = (size_t)(indices ? indices[i] : i) % RECORDER_REQUESTS;
        const mpi_word request = recorder->handles[index];
        const struct tracked_request *claim = &recorder->claims[index];
        if (request == library.request_null || UNLIKELY(has_ended_before(claim)))
            continue;
        const void *status = (const char *)statuses + (size_t)i * library.abi.status.size;
        struct request_meeting *meeting =
            request_meetings_find(recorder->request_meetings, request);
        const bool met = meeting && meeting->ended_ticks == end_ticks;
        struct ring_event event = tracer_event(recorder->site->place, start_ticks, end_ticks);
        event.flags = TRACE_ENDS;
        event.request = trace_request_id(request);
        if (claim->arriving) {
            describe_arrival(recorder, &event, claim, status);
            event.number = met ? trace_position_number(&meeting->position) : 0;
        } else if (UNLIKELY(request == recorder->cancelled) && was_cancelled(status)) {
            event.flags |= TRACE_CANCELLED;
        } else if (met && UNLIKELY(meeting->position.posted_ticks < recorder->tracer.since_ticks) &&
                   channels[meeting->position.channel].kind == CHANNEL_SEND) {
            write_early_send(recorder, meeting, start_ticks, &has_written);
            continue;
        }
        if (UNLIKELY(request == recorder->cancelled))
            recorder->cancelled = 0;
        trace_write_next(recorder, event, &has_written);
        if (meeting && UNLIKELY(is_exchange(meeting))) {
            event = tracer_event(recorder->site->place, start_ticks, end_ticks);
            event.flags = TRACE_ENDS;
            event.request = trace_exchange_send_id(request);
            trace_write_next(recorder, event, &has_written);
        }
    }
    if (UNLIKELY(!has_written))
        tracer_write(&recorder->tracer,
                     tracer_event(recorder->site->place, start_ticks, end_ticks));
}

void trace_peek(struct recorder *recorder, uint64_t start_ticks, uint64_t end_ticks,
                mpi_word request, const void *status)
{
    struct ring_event event = tracer_event(recorder->site->place, start_ticks, end_ticks);
    const struct request_meeting *meeting =
        request_meetings_find(recorder->request_meetings, request);
    bool has_written = false;
    if (recorder->claims[0].arriving) {
        event.flags = TRACE_ENDS;
        event.request = trace_request_id(request);
        describe_arrival(recorder, &event, &recorder->claims[0], status);
    }
    trace_write_next(recorder, event, &has_written);
    if (event.flags && meeting && is_exchange(meeting)) {
        event = tracer_event(recorder->site->place, start_ticks, end_ticks);
        event.flags = TRACE_ENDS;
        event.request = trace_exchange_send_id(request);
        trace_write_next(recorder, event, &has_written);
    }
}

/* `meeting` may be NULL. */
HOT void describe_start(struct ring_event *event, const struct tracked_request *request,
                        const struct request_meeting *meeting)
{
    trace_set_group(event, request->group);
    if (meeting && meeting->state == MEETING_OPEN)
        event->number = trace_position_number(&meeting->position);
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
            event->peer = (int32_t)meeting->peer;
            event->tag = meeting->position.tag;
        }
    }
}

/* MPICH leaves a request with the null process inactive, so no wait may ever report its end. */
HOT bool is_with_nobody(const struct tracked_request *request, const struct request_meeting *meeting)
{
    if (request->kind == REQUEST_PERSISTENT_RECEIVE)
        return !request->group;
    return !requests_is_persistent(request) && meeting && meeting->started == MEETING_IDLE;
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
        const struct request_meeting *meeting =
            request_meetings_find(recorder->request_meetings, handle);
        if (is_with_nobody(&request, meeting))
            event.flags |= TRACE_ENDS;
        else if (requests_is_persistent(&request))
            describe_start(&event, &request, meeting);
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
