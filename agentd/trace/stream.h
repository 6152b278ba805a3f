/* stream.h - copies one thread's events out of a ring that its rank, or a forger, may be writing.
 * Events wait in the ring until they fill a block, so a stream holds no memory of its own. */
#pragma once

#include "agentd/trace/block_writer.h"

struct stream {
    struct stream_progress progress;
    uint64_t call_end_ticks; /* of the last call that it has had whole */

    /* A gap that is written before the next event, if there is one. */
    bool has_gap;
    enum trace_gap_cause gap_cause;
    uint64_t gap_events;
    uint64_t gap_until_ticks; /* TICKS_NEVER: until that event */

    struct ring_event cut_polls; /* as they were when stream_cut wrote them */

    /* For tracing.c. */
    uint64_t seen_written;
    uint64_t seen_ns;
    uint64_t moved_ns;
    uint64_t flushed_ns;
    bool is_closed;   /* all of its window, or of its rank's life, has been written */
    bool is_draining; /* with --trace=last: all events are written, for a window */
    bool is_saved;    /* with --trace=last: nothing has happened since it was last written */
};

/* What a thread is doing at one moment, and how much it has written. */
struct stream_state {
    struct segment_activity activity;
    struct segment_ring_head head;
};

/* Only events that overlap it are kept. */
struct stream_window {
    uint64_t from_ticks;
    uint64_t until_ticks;
};

/* A ring that the file lacks is empty. */
struct segment_ring_head stream_read_head(const struct rank *rank, uint32_t thread);
struct stream_state stream_read_state(const struct rank *rank, uint32_t thread);

void stream_note_gap(struct stream *stream, struct block_writer *writer, enum trace_gap_cause cause,
                     uint64_t events, uint64_t until_ticks);

/* Writes the gap that has been noted, if there is one, as lasting until then at most. */
void stream_write_gap(struct stream *stream, struct block_writer *writer, uint64_t until_ticks);

/* Passes on the ring's events up to that number. False if the user's quota puts off the rest. */
bool stream_drain(struct stream *stream, struct block_writer *writer, uint64_t until_event,
                  struct stream_window window);

/* After all that `state` had written was drained: adds the polls, pause or call that were not over
 * at the window's end. Returns whether a call is unfinished. */
bool stream_cut(struct stream *stream, struct block_writer *writer,
                const struct stream_state *state, struct stream_window window);
