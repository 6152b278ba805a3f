/* tracer.c - all of a ring is backed when it is mapped: a page fault would cost more than the
 * events of its page, and could be a SIGBUS. If that fails the agent is told, and the rank runs on.
 */
#include "client/hook/segment/tracer.h"

#include "client/hook/segment/rows.h"

#include <sys/mman.h>

static const struct memory_file *file;

void tracer_open(const struct memory_file *opened)
{
    file = opened;
}

static size_t ring_bytes(const struct tracer *tracer)
{
    return SEGMENT_RING_ALIGNMENT + (tracer->mask + 1) * sizeof(struct ring_event);
}

static void *events_of(struct segment_ring_head *head)
{
    return (char *)head + SEGMENT_RING_ALIGNMENT;
}

/* Returns an enum segment_trace_fault, or 0. */
static uint32_t map_ring(struct tracer *tracer)
{
    KEEP_THREAD_STATE;
    if (tracer->thread >= SEGMENT_RINGS)
        return SEGMENT_TRACE_TOO_MANY_THREADS;
    if (!file->has_rings)
        return SEGMENT_TRACE_NO_RING;
    tracer->mask = segment_ring_events(tracer->thread, file->segment->identity.trace) - 1;
    const size_t bytes = ring_bytes(tracer);
    struct segment_ring_head *head =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, memory_file_descriptor(file),
             (off_t)segment_ring_offset(tracer->thread));
    if (head == MAP_FAILED)
        return SEGMENT_TRACE_NO_RING;
    madvise(head, bytes, MADV_DONTFORK);
    madvise(head, bytes, MADV_DONTDUMP);
    if (!rows_populate(head, sizeof *head) ||
        !rows_populate(events_of(head), bytes - SEGMENT_RING_ALIGNMENT)) {
        munmap(head, bytes);
        return SEGMENT_TRACE_NO_RING;
    }
    tracer->head = head;
    return 0;
}

/* The head stays in the file, so a later window goes on counting. */
static void free_ring(struct tracer *tracer)
{
    KEEP_ERRNO;
    madvise(events_of(tracer->head), ring_bytes(tracer) - SEGMENT_RING_ALIGNMENT, MADV_REMOVE);
    munmap(tracer->head, ring_bytes(tracer));
    tracer->head = NULL;
}

void tracer_review(struct tracer *tracer, uint64_t start_ticks, uint64_t end_ticks)
{
    struct segment *segment = file->segment;
    const struct segment_trace_control *control = &segment->control.trace;
    const bool asked = segment->identity.trace != SEGMENT_TRACE_NONE;
    const bool needed = (asked || start_ticks < LOAD_RELAXED(control->until_ticks)) &&
                        !LOAD_RELAXED(control->is_over) &&
                        !(LOAD_RELAXED(segment->live.trace_faults) & SEGMENT_TRACE_NO_RING);
    if (needed && !tracer->head)
        __atomic_fetch_or(&segment->live.trace_faults, map_ring(tracer), __ATOMIC_RELAXED);
    else if (!needed && tracer->head && !tracer->wanted &&
             LOAD_RELAXED(control->drained[tracer->thread]) >= tracer->head->written)
        free_ring(tracer);
    tracer->wanted =
        needed && tracer->head && (asked || end_ticks >= LOAD_RELAXED(control->from_ticks));
}

uint64_t tracer_due(const struct tracer *tracer, uint64_t ticks)
{
    const struct segment_trace_control *control = &file->segment->control.trace;
    const uint64_t from_ticks = LOAD_RELAXED(control->from_ticks);
    if (file->segment->identity.trace != SEGMENT_TRACE_NONE)
        return TICKS_NEVER;
    if (tracer->wanted)
        return LOAD_RELAXED(control->until_ticks);
    return from_ticks > ticks ? from_ticks : TICKS_NEVER;
}

/* The open event is cleared first, so that the agent never finds it in both places. */
static void close_open_event(struct tracer *tracer)
{
    const struct ring_event event = tracer->head->open;
    if (event.operation == TRACE_OTHER)
        return;
    STORE_RELEASE(tracer->head->open.operation, TRACE_OTHER);
    tracer_write(tracer, event);
}

static void set_open_event(struct tracer *tracer, struct ring_event event)
{
    const uint8_t operation = event.operation;
    close_open_event(tracer);
    event.operation = TRACE_OTHER;
    tracer->head->open = event;
    STORE_RELEASE(tracer->head->open.operation, operation);
}

void tracer_follow(struct tracer *tracer, bool counted, uint64_t edge_ticks)
{
    if (!tracer->head)
        return;
    struct ring_event *open = &tracer->head->open;
    const bool writes = tracer->wanted && counted, pauses = tracer->wanted && !counted;
    if (writes && !tracer->events)
        tracer->since_ticks =
            max_u64(edge_ticks, LOAD_RELAXED(file->segment->control.trace.from_ticks));
    tracer->events = events_of(tracer->head);
    if (open->operation == TRACE_GAP && !pauses)
        open->end_ticks = edge_ticks;
    if (pauses && open->operation != TRACE_GAP)
        set_open_event(tracer, (struct ring_event){.start_ticks = edge_ticks,
                                                   .peer = TRACE_UNKNOWN,
                                                   .tag = TRACE_GAP_PAUSE,
                                                   .operation = TRACE_GAP});
    else if (!pauses && (open->operation == TRACE_GAP || !writes))
        close_open_event(tracer);
    if (!writes)
        tracer->events = NULL;
}

void tracer_open_polls(struct tracer *tracer, const struct ring_event *first)
{
    set_open_event(tracer, *first);
}

void tracer_add_untimed_polls(struct tracer *tracer, uint32_t count)
{
    tracer->head->open.number += count;
}

void tracer_close_polls(struct tracer *tracer, uint64_t until_ticks, uint64_t mpi_ticks)
{
    struct ring_event *open = &tracer->head->open;
    if (mpi_ticks) {
        open->end_ticks = until_ticks;
        open->sent_bytes += mpi_ticks;
    }
    close_open_event(tracer);
}
