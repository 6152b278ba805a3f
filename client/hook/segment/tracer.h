/* tracer.h - the writer of one thread's ring of events. */
#pragma once

#include "client/hook/segment/memory_file.h"
#include "client/preload/compiler.h"
#include "proto/segment_trace.h"

struct tracer {
    struct ring_event *events;      /* NULL unless the thread's calls are being written */
    struct segment_ring_head *head; /* NULL unless the ring is mapped */
    uint64_t mask;
    uint64_t since_ticks; /* when the calls last began to be written */
    uint32_t thread;      /* SEGMENT_RINGS if it has no ring */
    bool wanted;          /* by the user or the agent, though perhaps the rank is paused */
};

/* Before any other of these. The file outlives the rank. */
void tracer_open(const struct memory_file *opened);

/* At a thread's look for orders, as a call ends: maps or frees its ring, and sets `wanted`. */
void tracer_review(struct tracer *tracer, uint64_t start_ticks, uint64_t end_ticks);

/* When it must look again at the latest, or TICKS_NEVER. */
uint64_t tracer_due(const struct tracer *tracer, uint64_t ticks);

/* Starts or stops writing. The thread's calls have been counted, or not, since `edge_ticks`. */
void tracer_follow(struct tracer *tracer, bool counted, uint64_t edge_ticks);

/* The rest is only for while `events` is set. */

/* A timed poll that failed. Only the first of a streak gives its site and party. */
void tracer_open_polls(struct tracer *tracer, const struct ring_event *first);
void tracer_add_untimed_polls(struct tracer *tracer, uint32_t count);

/* `mpi_ticks` is what has been counted for the streak only now, up to `until_ticks`. */
void tracer_close_polls(struct tracer *tracer, uint64_t until_ticks, uint64_t mpi_ticks);

/* If it fails, the poll is for tracer_open_polls. */
HOT bool tracer_extend_polls(struct tracer *tracer, uint64_t end_ticks, uint64_t mpi_ticks)
{
    struct ring_event *open = &tracer->head->open;
    if (UNLIKELY(open->operation != TRACE_POLLS || open->number > INT32_MAX))
        return false;
    open->end_ticks = end_ticks;
    open->sent_bytes += mpi_ticks;
    open->number++;
    return true;
}

/* Field by field: compilers build a whole one on the stack, and stall as they copy it. */
HOT void tracer_write(const struct tracer *tracer, struct ring_event event)
{
    enum { PREFETCHED_EVENTS = 16 };
    struct segment_ring_head *head = tracer->head;
    const uint64_t written = head->written;
    struct ring_event *row = &tracer->events[written & tracer->mask];
    __builtin_prefetch(row + PREFETCHED_EVENTS, 1);
    row->start_ticks = event.start_ticks;
    row->end_ticks = event.end_ticks;
    row->site_word = event.site_word;
    row->communicator = event.communicator;
    row->sent_bytes = event.sent_bytes;
    row->received_bytes = event.received_bytes;
    row->members = event.members;
    row->peer = event.peer;
    row->tag = event.tag;
    row->request = event.request;
    row->number = event.number;
    row->operation = event.operation;
    row->flags = event.flags;
    STORE_RELEASE(head->written, written + 1);
}

/* An event that tells only its call's times and site. */
HOT struct ring_event tracer_event(union segment_site site, uint64_t start_ticks,
                                   uint64_t end_ticks)
{
    return (struct ring_event){.start_ticks = start_ticks,
                               .end_ticks = end_ticks,
                               .site_word = site.word,
                               .peer = TRACE_UNKNOWN,
                               .tag = TRACE_UNKNOWN};
}
