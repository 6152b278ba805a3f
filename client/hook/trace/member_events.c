#include "client/hook/trace/member_events.h"

#include "client/hook/mpi/communicators.h"
#include "client/hook/mpi/epochs.h"
#include "client/hook/trace/fields.h"

void trace_neighbours(struct recorder *recorder, const struct ring_event *event, mpi_word comm,
                      struct blocks received)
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
        source.number = block_bytes(received, i) > 0;
        tracer_write(&recorder->tracer, source);
    }
}

void trace_epoch(struct recorder *recorder, const struct ring_event *event, uint16_t window)
{
    const struct epoch epoch =
        epochs_latest(window, event->operation == TRACE_POST || event->operation == TRACE_EXPOSED);
    struct ring_event member = *event;
    bool has_written = false;
    for (size_t i = 0; i < epoch.count; i++) {
        member.peer = epoch.peers[i] < 0 ? TRACE_UNKNOWN : epoch.peers[i];
        trace_write_next(recorder, member, &has_written);
    }
    member.peer = epoch.peers ? TRACE_NOBODY : TRACE_UNKNOWN;
    if (!has_written)
        trace_write_next(recorder, member, &has_written);
}
