/* peer_cache.h - from a call's communicator or window, and the rank that it names, to its party
 * (the communicator and world rank that it deals with) and its peer's row, in one look-up. */
#pragma once

#include "client/hook/mpi/library.h"
#include "client/hook/thread/recorder.h"

#include <limits.h>

enum peer_role { PEER_SEND, PEER_PUT, PEER_RECEIVE };

/* As the source of a call that names no rank. */
enum { PEER_NONE = INT_MIN };

/* Before the call, when the arguments may be bad. Learns only about communicators known to be good,
 * and otherwise leaves the entry unused, with a party that says nothing. */
void peer_cache_learn_early(struct recorder *recorder, struct cached_peer *peer,
                            enum peer_role kind, mpi_word comm, int rank);

void peer_cache_learn(struct recorder *recorder, struct cached_peer *peer, enum peer_role kind,
                      mpi_word comm, int rank, uint64_t since_ticks);

HOT struct cached_peer *peer_cache_slot(struct recorder *recorder, enum peer_role kind,
                                        mpi_word comm, int rank)
{
    size_t offset =
        handle_near_hash(comm + (uint32_t)rank, RECORDER_PEER_BITS) * sizeof(struct cached_peer);
    AS_ONE_VALUE(offset);
    struct cached_peer *peer =
        (struct cached_peer *)((char *)recorder->peer_cache[kind == PEER_RECEIVE] + offset);
    AS_ONE_VALUE(peer);
    return peer;
}

HOT bool peer_cache_holds(const struct cached_peer *peer, mpi_word comm, int rank)
{
    return !UNLIKELY(LOAD_RELAXED(peer->comm) != comm) && !UNLIKELY(peer->rank != rank);
}

HOT struct cached_peer *peer_cache_find_early(struct recorder *recorder, enum peer_role kind,
                                              mpi_word argument, int rank)
{
    const mpi_word comm = library_handle(argument);
    struct cached_peer *peer = peer_cache_slot(recorder, kind, comm, rank);
    if (UNLIKELY(!peer_cache_holds(peer, comm, rank)))
        peer_cache_learn_early(recorder, peer, kind, comm, rank);
    return peer;
}

/* After the call has succeeded. */
HOT struct cached_peer *peer_cache_find(struct recorder *recorder, enum peer_role kind,
                                        mpi_word argument, int rank, uint64_t since_ticks)
{
    const mpi_word comm = library_handle(argument);
    struct cached_peer *peer = peer_cache_slot(recorder, kind, comm, rank);
    if (UNLIKELY(!peer_cache_holds(peer, comm, rank)))
        peer_cache_learn(recorder, peer, kind, comm, rank, since_ticks);
    return peer;
}
