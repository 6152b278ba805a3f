/* collectives.h - the rules for collectives: what the rank's significant arguments describe.
 * The others may hold anything, and are never read. MPI_IN_PLACE changes no figure: the rank's own
 * part is then described by the arguments of the other direction. */
#pragma once

#include "client/hook/mpi/communicators.h"
#include "client/hook/rules/point_to_point.h"

/* One direction's arguments: a block for each rank, of one count and type or each of its own. */
struct blocks {
    bool in_place;
    bool large;
    int64_t count;
    const void *counts;
    mpi_word type;
    const void *types;
    uint64_t since_ticks;
};

HOT struct blocks blocks_sent(const struct call *call)
{
    return (struct blocks){call->send_buffer == library.abi.in_place,
                           call->large,
                           call->send_count,
                           call->send_counts,
                           call->send_type,
                           call->send_types,
                           call->start_ticks};
}

HOT struct blocks blocks_received(const struct call *call)
{
    return (struct blocks){call->receive_buffer == library.abi.in_place,
                           call->large,
                           call->receive_count,
                           call->receive_counts,
                           call->receive_type,
                           call->receive_types,
                           call->start_ticks};
}

HOT uint64_t block_bytes(struct blocks blocks, int rank)
{
    int64_t count = blocks.count;
    if (blocks.counts)
        count = blocks.large ? ((const int64_t *)blocks.counts)[rank]
                             : ((const int *)blocks.counts)[rank];
    if (count <= 0)
        return 0;
    mpi_word type = blocks.types ? library_handle_at(blocks.types, (size_t)rank) : blocks.type;
    return datatypes_bytes(count, type, blocks.since_ticks);
}

HOT uint64_t blocks_bytes(struct blocks blocks, int ranks)
{
    if (!blocks.counts)
        return datatypes_bytes(blocks.count * ranks, blocks.type, blocks.since_ticks);
    uint64_t bytes = 0;
    for (int rank = 0; rank < ranks; rank++)
        bytes += block_bytes(blocks, rank);
    return bytes;
}

/* The rank's place in the collective. Without a root, every rank is both root and leaf. */
struct place {
    int rank;
    int group;    /* the size of its own group */
    int partners; /* the size of the group that it exchanges with */
    bool root;
    bool leaf;
};

HOT struct place place_of(const struct call *call)
{
    struct communicator comm = communicators_get(library_handle(call->comm), call->start_ticks);
    bool inter = comm.remote_size > 0, alive = comm.size > 0;
    return (struct place){
        .rank = comm.rank,
        .group = comm.size,
        .partners = inter ? comm.remote_size : comm.size,
        .root = alive && (!call->has.root || call->root == (inter ? library.abi.root : comm.rank)),
        .leaf = alive && (!call->has.root || call->root >= 0),
    };
}

/* What a leaf gives to a gather or takes from a scatter. */
HOT uint64_t leaf_bytes(struct place place, struct blocks own, struct blocks roots)
{
    if (!place.leaf)
        return 0;
    return own.in_place && place.root ? block_bytes(roots, place.rank) : block_bytes(own, 0);
}

HOT void rule_gather(struct call *call)
{
    call->sized = true;
    struct place place = place_of(call);
    call->sent_bytes = leaf_bytes(place, blocks_sent(call), blocks_received(call));
    call->received_bytes = place.root ? blocks_bytes(blocks_received(call), place.partners) : 0;
}

HOT void rule_scatter(struct call *call)
{
    call->sized = true;
    struct place place = place_of(call);
    call->sent_bytes = place.root ? blocks_bytes(blocks_sent(call), place.partners) : 0;
    call->received_bytes = leaf_bytes(place, blocks_received(call), blocks_sent(call));
}

HOT void rule_all_to_all(struct call *call)
{
    call->sized = true;
    struct place place = place_of(call);
    struct blocks sent = blocks_sent(call);
    call->received_bytes = blocks_bytes(blocks_received(call), place.partners);
    call->sent_bytes = sent.in_place ? call->received_bytes : blocks_bytes(sent, place.partners);
}

HOT void count_buffer(struct call *call, bool sent, bool received)
{
    uint64_t bytes =
        sent || received ? datatypes_bytes(call->count, call->type, call->start_ticks) : 0;
    call->sized = true;
    call->sent_bytes = sent ? bytes : 0;
    call->received_bytes = received ? bytes : 0;
}

HOT void rule_broadcast(struct call *call)
{
    struct place place = place_of(call);
    count_buffer(call, place.root, place.leaf && !place.root);
}

HOT void rule_reduce(struct call *call)
{
    struct place place = place_of(call);
    count_buffer(call, place.leaf, place.root);
}

HOT void rule_reduce_all(struct call *call)
{
    count_buffer(call, true, true);
}

HOT void rule_exclusive_scan(struct call *call)
{
    count_buffer(call, true, place_of(call).rank > 0);
}

HOT void rule_reduce_scatter(struct call *call)
{
    call->sized = true;
    struct place place = place_of(call);
    call->sent_bytes = blocks_bytes(blocks_received(call), place.group);
    call->received_bytes = place.leaf ? block_bytes(blocks_received(call), place.rank) : 0;
}

HOT uint64_t neighbours_bytes(struct blocks blocks, int degree, uint64_t nulls)
{
    uint64_t bytes = 0;
    for (int i = 0; i < degree; i++)
        bytes += neighbour_is_null(nulls, i) ? 0 : block_bytes(blocks, i);
    return bytes;
}

/* As in MPI_Allgather, the one block that all are given counts once. */
HOT void rule_gather_neighbours(struct call *call)
{
    call->sized = true;
    struct neighbours near =
        communicators_neighbours(library_handle(call->comm), call->start_ticks);
    if (near.destinations > __builtin_popcountll(near.null_destinations))
        call->sent_bytes = block_bytes(blocks_sent(call), 0);
    call->received_bytes = neighbours_bytes(blocks_received(call), near.sources, near.null_sources);
}

HOT void rule_exchange_neighbours(struct call *call)
{
    call->sized = true;
    struct neighbours near =
        communicators_neighbours(library_handle(call->comm), call->start_ticks);
    call->sent_bytes =
        neighbours_bytes(blocks_sent(call), near.destinations, near.null_destinations);
    call->received_bytes = neighbours_bytes(blocks_received(call), near.sources, near.null_sources);
}

/* Runs after a persistent collective's rule. The bytes that the rule found count at each start. */
HOT void prepare_collective(struct call *call)
{
    struct tracked_request request = call_request(call, REQUEST_PERSISTENT_COLLECTIVE);
    request.bytes = call->sent_bytes;
    request.received_bytes = call->received_bytes;
    requests_keep(note_request(call), request);
    call->sent_bytes = call->received_bytes = 0;
    call->sized = false;
}
