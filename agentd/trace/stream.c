#include "agentd/trace/stream.h"

#include "agentd/segment/read.h"
#include "common/saturating.h"
#include "proto/function.h"

enum {
    CHUNK_EVENTS = 1024,
    /* So many past `written` may be in the writing, since stores are seen out of order. */
    UNSAFE_EVENTS = 64,
};

struct segment_ring_head stream_read_head(const struct rank *rank, uint32_t thread)
{
    struct segment_ring_head head;
    if (!segment_read(rank->segment_fd, segment_ring_offset(thread), &head, sizeof head))
        return (struct segment_ring_head){0};
    head.written = min_u64(head.written, SATURATING_MAX);
    return head;
}

/* In this order, a call that ends meanwhile is in one or in both. */
struct stream_state stream_read_state(const struct rank *rank, uint32_t thread)
{
    struct stream_state state;
    if (!SEGMENT_READ(rank->segment_fd, threads[thread].activity, &state.activity, 1))
        state.activity = (struct segment_activity){0};
    state.head = stream_read_head(rank, thread);
    return state;
}

void stream_write_gap(struct stream *stream, struct block_writer *writer, uint64_t until_ticks)
{
    if (stream->has_gap)
        block_writer_add_gap(writer, stream->gap_cause, stream->gap_events,
                             stream->gap_until_ticks == TICKS_NEVER ? until_ticks
                                                                    : stream->gap_until_ticks);
    stream->has_gap = false;
}

void stream_note_gap(struct stream *stream, struct block_writer *writer, enum trace_gap_cause cause,
                     uint64_t events, uint64_t until_ticks)
{
    if (stream->gap_cause != cause && stream->gap_until_ticks != TICKS_NEVER)
        stream_write_gap(stream, writer, 0);
    stream->gap_events = saturating_sum(stream->has_gap ? stream->gap_events : 0, events);
    if (!stream->has_gap || stream->gap_cause != TRACE_GAP_MISSING)
        stream->gap_cause = cause;
    stream->gap_until_ticks = until_ticks;
    stream->has_gap = true;
}

static void pass_on(struct stream *stream, struct block_writer *writer, struct ring_event *event,
                    struct stream_window window)
{
    if (event->end_ticks < window.from_ticks || event->start_ticks >= window.until_ticks)
        return;
    const struct ring_event *cut = &stream->cut_polls;
    if (event->operation == TRACE_POLLS && event->start_ticks == cut->start_ticks) {
        if (event->number <= cut->number)
            return;
        event->number -= cut->number;
        event->sent_bytes = saturating_between(cut->sent_bytes, event->sent_bytes);
    }
    if (stream->has_gap)
        stream_write_gap(stream, writer, event->start_ticks);
    block_writer_add(writer, event);
}

/* A writer that has caught up with the reader would soon do so again, so it gets half a ring. */
static void skip_overwritten(struct stream *stream, struct block_writer *writer, uint64_t *drained,
                             uint64_t written, uint64_t capacity)
{
    const uint64_t kept = written == stream->seen_written ? capacity - UNSAFE_EVENTS : capacity / 2;
    stream_note_gap(stream, writer, TRACE_GAP_OVERRUN, written - kept - *drained, TICKS_NEVER);
    *drained = written - kept;
}

bool stream_drain(struct stream *stream, struct block_writer *writer, uint64_t until_event,
                  struct stream_window window)
{
    struct rank *rank = writer->rank;
    const uint64_t capacity = segment_ring_events(writer->thread, rank->identity.claimed.trace);
    const uint64_t rows_at = segment_ring_offset(writer->thread) + SEGMENT_RING_ALIGNMENT;
    uint64_t *drained = &rank->trace.drained[writer->thread];
    while (*drained < until_event && !rank->trace.is_over) {
        if (user_quota_must_wait(rank->quota))
            return false;
        struct ring_event events[CHUNK_EVENTS];
        const uint64_t row = *drained % capacity;
        const uint64_t count =
            min_u64(min_u64(until_event - *drained, capacity - row), CHUNK_EVENTS);
        if (!segment_read(rank->segment_fd, rows_at + row * sizeof *events, events,
                          count * sizeof *events))
            return true;
        const uint64_t written =
            max_u64(stream_read_head(rank, writer->thread).written, until_event);
        if (written - *drained > capacity - UNSAFE_EVENTS) {
            skip_overwritten(stream, writer, drained, written, capacity);
            continue;
        }
        for (uint64_t i = 0; i < count; i++) {
            if (events[i].operation != TRACE_GAP)
                stream->call_end_ticks = events[i].end_ticks;
            pass_on(stream, writer, &events[i], window);
        }
        *drained += count;
    }
    return true;
}

static enum trace_operation unfinished_operation(uint32_t function, union segment_party party)
{
    if (function_has(function, TRAIT_NONBLOCKING | TRAIT_PERSISTENT | TRAIT_POLL))
        return TRACE_OTHER;
    if (function == FUNCTION_Probe)
        return TRACE_PROBE;
    if (function == FUNCTION_Mprobe)
        return TRACE_RECEIVE;
    switch (function_class(function)) {
    case CLASS_POINT_TO_POINT:
        if (party.awaited == SEGMENT_AWAITS_UNKNOWN)
            return TRACE_OTHER;
        return party.awaited == SEGMENT_AWAITS_DESTINATION ? TRACE_SEND : TRACE_RECEIVE;
    case CLASS_COLLECTIVE:
        return TRACE_COLLECTIVE;
    case CLASS_FILE:
        return function_has(function, TRAIT_JOINT) ? TRACE_COLLECTIVE : TRACE_FILE;
    default:
        return TRACE_OTHER;
    }
}

static struct ring_event unfinished_call(struct rank *rank, const struct segment_activity *activity,
                                         uint64_t until_ticks)
{
    const union segment_party party = activity->call_party;
    const uint32_t function = activity->call_site.function;
    const enum trace_operation operation = unfinished_operation(function, party);
    if (party.communicator > rank->names.communicator_count)
        segment_names_read(&rank->names, rank->segment_fd);
    const struct segment_communicator *label =
        segment_names_communicator(&rank->names, party.communicator);
    return (struct ring_event){
        .start_ticks = activity->call_start_ticks,
        .end_ticks = until_ticks,
        .site_word = activity->call_site.word,
        .communicator = label ? label->id : 0,
        .members = label ? label->size : 0,
        .peer = segment_party_peer(party),
        .tag = operation == TRACE_COLLECTIVE ? (int32_t)function : TRACE_UNKNOWN,
        .operation = (uint8_t)operation,
        .flags = TRACE_UNFINISHED | (operation == TRACE_OTHER ? 0 : TRACE_BEGINS)};
}

bool stream_cut(struct stream *stream, struct block_writer *writer,
                const struct stream_state *state, struct stream_window window)
{
    struct ring_event event = state->head.open;
    if (event.operation == TRACE_GAP) {
        event.end_ticks = window.until_ticks;
        pass_on(stream, writer, &event, window);
        return false;
    }
    if (event.operation == TRACE_POLLS) {
        event.end_ticks = min_u64(event.end_ticks, window.until_ticks);
        pass_on(stream, writer, &event, window);
        stream->cut_polls = state->head.open;
        stream->call_end_ticks = state->head.open.end_ticks;
    }
    const uint64_t start_ticks = state->activity.call_start_ticks;
    if (!start_ticks || start_ticks < stream->call_end_ticks || start_ticks >= window.until_ticks)
        return false;
    event = unfinished_call(writer->rank, &state->activity, window.until_ticks);
    pass_on(stream, writer, &event, window);
    return true;
}
