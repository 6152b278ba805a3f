/* request_peers.h - with whom each request deals, for the wait or test that is given it.
 * A request may lose its slot to another, and then is unknown. Threads share the slots with no
 * lock: one that is half written fails its check. */
#pragma once

#include "client/hook/base/handle_map.h"
#include "client/hook/mpi/library.h"

enum { REQUEST_PEERS_BITS = 10, REQUEST_PEERS_MOST = 128 };

struct request_peer_slot {
    uint64_t check; /* the handle, exclusive-or the party */
    uint64_t party;
};

extern INTERNAL struct request_peer_slot request_peers[1 << REQUEST_PEERS_BITS];

HOT void request_peers_note(mpi_word request, union segment_party party)
{
    struct request_peer_slot *slot = &request_peers[handle_near_hash(request, REQUEST_PEERS_BITS)];
    STORE_RELAXED(slot->party, party.word);
    STORE_RELAXED(slot->check, request ^ party.word);
}

HOT uint64_t request_peers_word_of(mpi_word request)
{
    const struct request_peer_slot *slot =
        &request_peers[handle_near_hash(request, REQUEST_PEERS_BITS)];
    const uint64_t word = LOAD_RELAXED(slot->party);
    return (LOAD_RELAXED(slot->check) ^ word) == request ? word : 0;
}

HOT bool request_peers_is_receive(uint64_t word)
{
    return (union segment_party){.word = word}.awaited == SEGMENT_AWAITS_SOURCE;
}

HOT uint64_t request_peers_common(const void *requests, size_t count, mpi_word *copies,
                                  uint32_t handle_bytes)
{
    const mpi_word null = library.request_null;
    uint64_t chosen = 0, in_any = 0, in_all = UINT64_MAX;
    for (size_t i = count; i-- > 0;) {
        const mpi_word request =
            abi_handle_at(&(struct abi){.handle_bytes = handle_bytes}, requests, i);
        copies[i] = request;
        if (request == null)
            continue;
        const uint64_t word = request_peers_word_of(request);
        in_any |= word;
        in_all &= word;
        chosen = !chosen || request_peers_is_receive(word) ? word : chosen;
    }
    const union segment_party differing = {.word = in_any ^ in_all};
    union segment_party party = {.word = chosen};
    if (differing.communicator)
        party.communicator = 0;
    if (differing.peer && party.awaited)
        party.awaited = SEGMENT_AWAITS_SEVERAL;
    return party.word;
}

HOT bool request_peers_can_tell(const void *requests, int count)
{
    return !UNLIKELY(!requests) && !UNLIKELY((unsigned)count - 1 >= REQUEST_PEERS_MOST);
}

/* A party's word: their communicator, if they have the same. If their peers differ, that of the
 * first receive. It copies the handles as it goes. */
HOT uint64_t request_peers_of(const void *requests, int count, mpi_word *copies)
{
    return library.abi.handle_bytes == sizeof(uint32_t)
               ? request_peers_common(requests, (unsigned)count, copies, sizeof(uint32_t))
               : request_peers_common(requests, (unsigned)count, copies, sizeof(mpi_word));
}
