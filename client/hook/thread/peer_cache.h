/* peer_cache.h - from a call's communicator or window, and the rank that it names, to its party and
 * its peer's row, in one look-up. */
#pragma once

#include "client/hook/mpi/library.h"
#include "client/hook/thread/recorder.h"

#include <limits.h>

enum route_kind { ROUTE_SEND, ROUTE_PUT, ROUTE_RECEIVE };

/* As the source of a call that names no rank. */
enum { ROUTE_NOBODY = INT_MIN };

/* Before the call, when the arguments may be bad. Learns only about communicators known to be good,
 * and otherwise leaves the route unused, with a party that says nothing. */
void routes_foresee(struct recorder *recorder, struct route *route, enum route_kind kind,
                    mpi_word comm, int rank);

void routes_learn(struct recorder *recorder, struct route *route, enum route_kind kind,
                  mpi_word comm, int rank, uint64_t since_ticks);

HOT struct route *routes_slot(struct recorder *recorder, enum route_kind kind, mpi_word comm,
                              int rank)
{
    size_t offset =
        handle_near_hash(comm + (uint32_t)rank, RECORDER_ROUTE_BITS) * sizeof(struct route);
    AS_ONE_VALUE(offset);
    struct route *route =
        (struct route *)((char *)recorder->routes[kind == ROUTE_RECEIVE] + offset);
    AS_ONE_VALUE(route);
    return route;
}

HOT bool routes_lead(const struct route *route, mpi_word comm, int rank)
{
    return !UNLIKELY(LOAD_RELAXED(route->comm) != comm) && !UNLIKELY(route->rank != rank);
}

HOT struct route *routes_before(struct recorder *recorder, enum route_kind kind, mpi_word argument,
                                int rank)
{
    const mpi_word comm = library_handle(argument);
    struct route *route = routes_slot(recorder, kind, comm, rank);
    if (UNLIKELY(!routes_lead(route, comm, rank)))
        routes_foresee(recorder, route, kind, comm, rank);
    return route;
}

/* After the call has succeeded. */
HOT struct route *routes_find(struct recorder *recorder, enum route_kind kind, mpi_word argument,
                              int rank, uint64_t since_ticks)
{
    const mpi_word comm = library_handle(argument);
    struct route *route = routes_slot(recorder, kind, comm, rank);
    if (UNLIKELY(!routes_lead(route, comm, rank)))
        routes_learn(recorder, route, kind, comm, rank, since_ticks);
    return route;
}
