#include "client/hook/trace/member_events.h"

#include "client/hook/base/heap.h"
#include "client/hook/mpi/communicators.h"
#include "client/hook/trace/fields.h"

struct epoch {
    uint64_t opened_ticks;
    int *peers; /* their world ranks, then as many ranks of the group */
    size_t count;
};
_Static_assert(sizeof(struct epoch) <= HANDLE_MAP_VALUE_BYTES, "an epoch fits a slot");

/* Any thread may close an epoch. */
static struct {
    pthread_mutex_t lock;
    struct handle_map map;
} epochs = {.lock = PTHREAD_MUTEX_INITIALIZER, .map.limit = 2 * GROUPS_SLOTS};

void trace_neighbours(struct recorder *recorder, const struct ring_event *event, mpi_word comm)
{
    const int count = communicators_neighbours(comm, event->start_ticks).sources;
    struct ring_event source = *event;
    source.operation = TRACE_NEIGHBOUR;
    source.flags = TRACE_SAME_CALL;
    source.sent_bytes = source.received_bytes = 0;
    for (int i = 0; i < count; i++) {
        const int rank = communicators_source(comm, i, event->start_ticks);
        if (rank < 0)
            continue;
        source.peer = (int32_t)communicators_peer(comm, rank, event->start_ticks);
        tracer_write(&recorder->tracer, source);
    }
}

static size_t bytes_of(const struct epoch *epoch)
{
    return (2 * epoch->count + 1) * sizeof *epoch->peers;
}

/* Returns the window's epoch of this kind, and leaves another in its place. */
static struct epoch exchange(uint16_t window, uint8_t operation, struct epoch epoch)
{
    const bool exposes = operation == TRACE_POST || operation == TRACE_EXPOSED;
    const uintptr_t key = 2U * window + exposes + 1;
    library_lock(&epochs.lock);
    struct epoch *kept = handle_map_find(&epochs.map, key);
    const struct epoch before = kept ? *kept : (struct epoch){0};
    if (window && (kept || (kept = handle_map_put(&epochs.map, key))))
        *kept = epoch;
    else
        heap_free(epoch.peers, bytes_of(&epoch));
    library_unlock(&epochs.lock);
    return before;
}

static void write_members(struct recorder *recorder, struct ring_event event,
                          const struct epoch *epoch)
{
    bool has_written = false;
    for (size_t i = 0; epoch && epoch->peers && i < epoch->count; i++) {
        event.peer = epoch->peers[i] < 0 ? TRACE_UNKNOWN : epoch->peers[i];
        trace_write_next(recorder, event, &has_written);
    }
    event.peer = epoch && epoch->peers ? TRACE_NOBODY : TRACE_UNKNOWN;
    if (!has_written)
        trace_write_next(recorder, event, &has_written);
}

void trace_open_epoch(struct recorder *recorder, const struct ring_event *event, uint16_t window,
                      mpi_word group)
{
    const int count = library_group_size(group);
    struct epoch epoch = {.opened_ticks = event->end_ticks, .count = (size_t)count};
    if ((epoch.peers = heap_alloc(bytes_of(&epoch))) && count > 0) {
        for (int i = 0; i < count; i++)
            epoch.peers[count + i] = i;
        library_world_ranks(group, GROUP_ITSELF, count, epoch.peers + count, epoch.peers);
    }
    write_members(recorder, *event, &epoch);
    const struct epoch stale = exchange(window, event->operation, epoch);
    heap_free(stale.peers, bytes_of(&stale));
}

void trace_close_epoch(struct recorder *recorder, const struct ring_event *event, uint16_t window)
{
    const struct epoch epoch = exchange(window, event->operation, (struct epoch){0});
    /* One from before a gap was closed unseen. */
    write_members(recorder, *event,
                  epoch.opened_ticks >= recorder->tracer.since_ticks ? &epoch : NULL);
    heap_free(epoch.peers, bytes_of(&epoch));
}
