/* trace.h - the events of a trace, and the blocks in which they are sent and stored.
 *
 * A stream is the events of one thread of one rank, as one part saw them, in order of time. A call
 * is one event, and one more for each further message, request or peer that it dealt with.
 * A block needs no other block to be read, so losing one loses only its own events. */
#pragma once

#include "proto/frame.h"
#include "proto/trace_event.h"

#include <wire.pb-c.h>

/* A part's trace is a file of its own, of frames of the kind FRAME_TRACE, only ever appended to. */
#define TRACE_FILE_SUFFIX ".mpt"

/* What recurs from one step of a program to the next. It has no padding. */
struct trace_shape {
    uint64_t communicator; /* an id as in Communicators of wire.proto; 0 if unknown */
    uint32_t members;      /* how many it has; 0 if unknown */
    uint32_t module;       /* of the site: id_of_module, or 0 */
    uint32_t offset;
    int32_t peer; /* a world rank */
    int32_t tag;
    uint16_t function;
    uint8_t operation; /* enum trace_operation */
    uint8_t flags;     /* enum trace_flag */
};

struct trace_event {
    struct trace_shape shape;
    uint64_t start_ns; /* on the part's clock; no earlier than the end of the call before */
    uint64_t end_ns;
    union {
        uint64_t sent_bytes;
        uint64_t mpi_ns; /* of TRACE_POLLS: how much of its time was counted as MPI's */
    };
    uint64_t received_bytes;
    uint32_t request; /* 0 for none */
    /* Of a message or a collective: equal in all who take part, or 0 if unknown. It counts from
     * MPI_Init, also while nothing is traced, so streams can be lined up after a gap. Several tags
     * of one peer may share a count. Of a gap: how many events it lacks, or 0 if unknown. */
    uint32_t number;
};

enum { TRACE_BLOCK_EVENTS = 4096, TRACE_THREADS = 256 };

/* A reader holds a block of every stream, so those of large worlds are small. */
static inline uint32_t trace_block_events(uint32_t world_size)
{
    return TRACE_BLOCK_EVENTS / (world_size <= 256 ? 1U : world_size <= 2048 ? 4U : 16U);
}

/* It is the sequence number in the frame's header, so a file is indexed without decompressing. */
struct trace_position {
    uint32_t rank;
    uint32_t thread; /* 0 initialised MPI */
    uint32_t block;  /* counts the stream's blocks from 0 */
};

static inline uint64_t trace_position_packed(struct trace_position position)
{
    return (uint64_t)position.rank << 40 | (uint64_t)position.thread << 32 | position.block;
}

static inline struct trace_position trace_position_of(const struct frame_header *header)
{
    const uint64_t word = header->sequence;
    return (struct trace_position){(uint32_t)(word >> 40), (uint8_t)(word >> 32), (uint32_t)word};
}

/* A stream that is whole begins with MPI_Init's event, or is of a later thread of such a rank.
 * A call's events may go on in the next block. */
struct trace_block {
    uint64_t events_before;  /* in the stream's earlier blocks */
    uint64_t init_ns;        /* when this rank's MPI_Init returned */
    uint64_t origin_unix_ns; /* the node's wall clock when the part's clock was 0 */
    struct trace_event *events;
    uint32_t count; /* from 1 to TRACE_BLOCK_EVENTS */
};

struct codec;

/* The frame lasts as codec_encode's does. */
int trace_block_encode(struct codec *codec, uint64_t part, struct trace_position position,
                       const struct trace_block *block, struct frame *frame, struct error *err);

/* Checks the block, and reallocates block->events, which starts as NULL, for the caller to free.
 * Peers are checked only against LIMIT_WORLD_SIZE. */
int trace_block_decode(struct codec *codec, const struct frame *frame, struct trace_block *block,
                       struct error *err);

static inline bool trace_is_suspension(const struct trace_shape *shape)
{
    return shape->operation == TRACE_GAP && shape->tag == TRACE_GAP_SUSPENDED;
}
