/* segment_trace.h - the rings of events, which follow struct segment in its file.
 *
 * A ring has one writer, which never looks at its reader: it overwrites the oldest event. The agent
 * reads `written` again after a copy, and so learns which events of the copy are sound and how many
 * it has lost. The hook maps a ring only while it traces, and the file has none if `ulimit -f`
 * leaves no room for them. */
#pragma once

#include "proto/segment.h"
#include "proto/trace_event.h"

/* A struct trace_event, on the rank's clock and with its site as the segment has it. */
struct ring_event {
    uint64_t start_ticks;
    uint64_t end_ticks;
    uint64_t site_word; /* union segment_site */
    uint64_t communicator;
    uint64_t sent_bytes; /* of TRACE_POLLS: the ticks that were counted as MPI time */
    uint64_t received_bytes;
    uint32_t members;
    int32_t peer;
    int32_t tag;
    uint32_t request;
    uint32_t number;
    uint8_t operation;
    uint8_t flags;
};

struct segment_ring_head {
    uint64_t written;       /* event n is in row n % segment_ring_events */
    struct ring_event open; /* polls or a pause that are not over; otherwise TRACE_OTHER */
};

enum {
    SEGMENT_FIRST_RING_EVENTS = 128 * 1024,
    SEGMENT_LATER_RING_EVENTS = 32 * 1024,
    SEGMENT_LAST_RING_EVENTS = 16 * 1024, /* all that --trace=last uses of either */
    SEGMENT_RING_ALIGNMENT = 64 * 1024,   /* the largest page; the events begin so far in */
    SEGMENT_RINGS = SEGMENT_THREADS - 1,  /* the threads that share the last block have none */
};

static inline uint64_t segment_ring_events(uint32_t thread, uint32_t mode)
{
    if (mode == SEGMENT_TRACE_LAST)
        return SEGMENT_LAST_RING_EVENTS;
    return thread == 0 ? SEGMENT_FIRST_RING_EVENTS : SEGMENT_LATER_RING_EVENTS;
}

/* Where a ring's head is in the file. That of SEGMENT_RINGS is the file's size. */
static inline uint64_t segment_ring_offset(uint32_t thread)
{
    const uint64_t events =
        thread ? SEGMENT_FIRST_RING_EVENTS + (thread - UINT64_C(1)) * SEGMENT_LATER_RING_EVENTS : 0;
    return (sizeof(struct segment) / SEGMENT_RING_ALIGNMENT + 1 + thread) * SEGMENT_RING_ALIGNMENT +
           events * sizeof(struct ring_event);
}

/* Whom a call waits for, as an event's peer. */
static inline int32_t segment_party_peer(union segment_party party)
{
    if (party.awaited == SEGMENT_AWAITS_ANY_SOURCE)
        return TRACE_ANY;
    const bool is_one =
        party.awaited == SEGMENT_AWAITS_SOURCE || party.awaited == SEGMENT_AWAITS_DESTINATION;
    return is_one ? (int32_t)party.peer : TRACE_UNKNOWN;
}
