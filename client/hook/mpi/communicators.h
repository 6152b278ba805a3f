/* communicators.h - what we know of each communicator and window, learnt at its first use.
 * `since_ticks` is the start of the call that used the handle: another thread may have freed it
 * since, and then it has no members. */
#pragma once

#include "client/hook/mpi/library.h"
#include "client/hook/mpi/neighbours.h"

struct communicator communicators_get(mpi_word comm, uint64_t since_ticks);

/* Whether the handle is alive, so that MPI may be asked about it before a call has accepted it. */
bool communicators_known(mpi_word handle);

/* A new one, which has these members. */
void communicators_expect(mpi_word comm, struct communicator communicator);

struct neighbours communicators_neighbours(mpi_word comm, uint64_t since_ticks);

/* The rank of one of those sources. Negative for the null process, or if it is unknown. */
int communicators_source(mpi_word comm, int index, uint64_t since_ticks);

/* The world rank of a destination, or SEGMENT_PEER_OTHER. */
uint32_t communicators_peer(mpi_word comm, int destination, uint64_t since_ticks);
uint32_t communicators_target(mpi_word window, int target, uint64_t since_ticks);

/* The handle, of either kind, is about to be freed. */
void communicators_forget(mpi_word handle);

/* One that we know of, or 0. */
mpi_word communicators_any(void);
