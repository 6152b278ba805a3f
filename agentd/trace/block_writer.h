/* block_writer.h - turns a stream's events into blocks, within its rank's budget. */
#pragma once

#include "agentd/rank/rank.h"
#include "proto/codec.h"
#include "proto/segment_trace.h"
#include "proto/trace.h"

/* What the streams of a part share. The part's clock is CLOCK_MONOTONIC, by one conversion that is
 * fixed at its first use, so that all of its ranks' times compare exactly. */
struct trace_outlet {
    struct codec *codec;
    int (*keep)(void *context, const struct frame *frame);
    void *context;
    uint64_t part;
    uint64_t origin_unix_ns;
    struct clock_pair anchor;
    double ns_per_tick; /* 0 until then */
};

/* How far a stream has been written. */
struct stream_progress {
    uint64_t events;
    uint32_t blocks;
    uint64_t start_ns; /* of its last event */
    uint64_t end_ns;
    uint64_t
        owed_ns; /* MPI time that was estimated for polls, and did not fit between their times */
    bool is_in_call; /* its last event is of a call, which the next may go on with */
};

/* It is too large to keep for each stream, so it lives on the stack while one is drained. */
struct block_writer {
    struct trace_outlet *outlet;
    struct rank *rank;
    uint32_t thread;
    struct stream_progress *progress;
    bool has_read_names;
    uint32_t count;
    struct trace_event events[TRACE_BLOCK_EVENTS];
};

void block_writer_open(struct block_writer *writer, struct trace_outlet *outlet, struct rank *rank,
                       uint32_t thread, struct stream_progress *progress);

/* Any event will do: what is out of range becomes unknown. Once the budget is spent, the rank's
 * trace `is_over`, and events are dropped. */
void block_writer_add(struct block_writer *writer, const struct ring_event *event);

/* From the stream's last event, or from the end of MPI_Init. */
void block_writer_add_gap(struct block_writer *writer, enum trace_gap_cause cause, uint64_t lost,
                          uint64_t until_ticks);

void block_writer_flush(struct block_writer *writer);

/* The last event of a stream whose rank's trace is over. The budget keeps room for it. */
void block_writer_end(struct block_writer *writer, enum trace_gap_cause cause);
