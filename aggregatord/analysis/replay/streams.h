/* streams.h - one stream's events in order, with a gap wherever some are missing. */
#pragma once

#include "aggregatord/analysis/replay/state.h"

struct stream_cursor {
    const struct trace_source *source;
    size_t stream;
    uint32_t next_block;
    uint32_t next_event;
    struct trace_block block;
    uint64_t events_seen;
    uint32_t unreadable;
    uint32_t largest_block;
    uint64_t end_ns; /* of the event before */
    bool has_gap;    /* `gap` comes before the block's next event */
    struct trace_event gap;
};

/* NULL at the end. The event lasts until the next call. Times are under 2^58, and peers inside
 * the world. */
const struct trace_event *stream_cursor_peek(struct stream_cursor *cursor);
void stream_cursor_advance(struct stream_cursor *cursor);

/* The agent writes a call that lasts as unfinished, and writes it again after a gap of no length.
 * If that follows `cut`, the event just passed, this passes over the gap. */
bool stream_cursor_resume(struct stream_cursor *cursor, const struct trace_event *cut);
