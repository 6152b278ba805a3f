#include "aggregatord/analysis/replay/streams.h"

#define LATEST_NS (UINT64_C(1) << 58)

static void make_sound(struct stream_cursor *cursor)
{
    const uint32_t world_size = cursor->source->world_size;
    cursor->block.init_ns = min_u64(cursor->block.init_ns, LATEST_NS);
    for (uint32_t i = 0; i < cursor->block.count; i++) {
        struct trace_event *event = &cursor->block.events[i];
        event->start_ns = min_u64(event->start_ns, LATEST_NS);
        event->end_ns = min_u64(max_u64(event->end_ns, event->start_ns), LATEST_NS);
        if (event->shape.peer >= (int32_t)world_size)
            event->shape.peer = TRACE_UNKNOWN;
        if (event->shape.operation == TRACE_GAP &&
            (uint32_t)event->shape.tag >= TRACE_GAP_CAUSE_COUNT)
            event->shape.tag = TRACE_GAP_MISSING;
    }
}

static void add_gap(struct stream_cursor *cursor, enum trace_gap_cause cause, uint64_t end_ns,
                    uint64_t events)
{
    cursor->has_gap = true;
    cursor->gap = (struct trace_event){
        .shape = {.operation = TRACE_GAP, .peer = TRACE_UNKNOWN, .tag = (int32_t)cause},
        .start_ns = cursor->events_seen ? cursor->end_ns : end_ns,
        .end_ns = max_u64(end_ns, cursor->end_ns),
        .number = (uint32_t)min_u64(events, UINT32_MAX)};
}

static bool starts_whole(const struct stream_cursor *cursor)
{
    const struct trace_shape *first = &cursor->block.events[0].shape;
    return cursor->source->streams[cursor->stream].thread != 0 || first->operation == TRACE_GAP ||
           first->function == FUNCTION_Init || first->function == FUNCTION_Init_thread ||
           first->function == FUNCTION_Session_init;
}

/* A block that repeats events is passed over. */
static void read_block(struct stream_cursor *cursor)
{
    const struct trace_source *source = cursor->source;
    struct trace_block *block = &cursor->block;
    bool lacks_blocks = false;
    cursor->next_event = 0;
    while (cursor->next_block < source->streams[cursor->stream].block_count) {
        struct error err;
        if (source->read(source->context, cursor->stream, cursor->next_block++, block, &err) != 0 ||
            block->count == 0 || block->events_before < cursor->events_seen ||
            block->events_before > SATURATING_MAX) {
            cursor->unreadable++;
            lacks_blocks = true;
            continue;
        }
        make_sound(cursor);
        cursor->largest_block = (uint32_t)max_u64(cursor->largest_block, block->count);
        if (block->events_before > cursor->events_seen)
            add_gap(cursor, TRACE_GAP_MISSING, block->events[0].start_ns,
                    block->events_before - cursor->events_seen);
        else if (cursor->events_seen == 0 && !starts_whole(cursor))
            add_gap(cursor, TRACE_GAP_UNTRACED, block->events[0].start_ns, 0);
        cursor->events_seen = block->events_before + block->count;
        return;
    }
    if (lacks_blocks && cursor->events_seen)
        add_gap(cursor, TRACE_GAP_MISSING, cursor->end_ns, 0);
    free(block->events);
    block->events = NULL;
    block->count = 0;
}

const struct trace_event *stream_cursor_peek(struct stream_cursor *cursor)
{
    if (!cursor->has_gap && cursor->next_event == cursor->block.count)
        read_block(cursor);
    return cursor->has_gap       ? &cursor->gap
           : cursor->block.count ? &cursor->block.events[cursor->next_event]
                                 : NULL;
}

void stream_cursor_advance(struct stream_cursor *cursor)
{
    if (cursor->has_gap)
        cursor->has_gap = false;
    else
        cursor->end_ns = cursor->block.events[cursor->next_event++].end_ns;
}

bool stream_cursor_resume(struct stream_cursor *cursor, const struct trace_event *cut)
{
    const struct trace_event *next =
        cut->shape.flags & TRACE_UNFINISHED ? stream_cursor_peek(cursor) : NULL;
    if (!next || next->shape.operation != TRACE_GAP || next->shape.tag != TRACE_GAP_UNTRACED ||
        next->end_ns > cut->end_ns)
        return false;
    const struct trace_event gap = *next;
    stream_cursor_advance(cursor);
    next = stream_cursor_peek(cursor);
    if (next && next->shape.operation != TRACE_GAP && next->shape.operation != TRACE_POLLS &&
        next->start_ns <= cut->end_ns && next->shape.function == cut->shape.function)
        return true;
    if (!cursor->has_gap)
        cursor->gap = gap;
    cursor->has_gap = true;
    return false;
}
