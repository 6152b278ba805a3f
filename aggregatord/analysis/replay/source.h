/* source.h - a run's trace as the replay reads it: streams of blocks, from wherever they are. */
#pragma once

#include "proto/trace.h"

struct trace_stream {
    uint64_t part; /* the streams of a part share a clock */
    const char *node;
    uint32_t rank; /* under the world's size */
    uint32_t thread;
    uint32_t block_count; /* of those that are there; `events_before` shows where some are not */
};

struct trace_source {
    uint32_t world_size;
    /* By rank, then thread. After an agent's restart a thread has several, in no known order. */
    const struct trace_stream *streams;
    size_t stream_count;
    uint64_t bytes;
    uint64_t damaged; /* stretches of its files that were passed over, and files that are cut */
    /* As trace_block_decode, in any order and any number of times. If it fails, the other blocks
     * can still be read. */
    int (*read)(void *context, size_t stream, uint32_t index, struct trace_block *block,
                struct error *err);
    void *context;
};
