/* allowances.h - the time that a poll takes on its way from the program to MPI, which is no work.
 *
 * It cannot be measured, and may be ten times that of the poll. The allowances are generous, so
 * that a slow processor's spin is seen too. */
#pragma once

#include "client/hook/mpi/fortran.h"
#include "client/hook/segment/names.h"
#include "client/hook/thread/request_peers.h"

enum {
    UNSEEN_POLL_NS = 15, /* three times what a poll may hide behind a reading of the clock */
    PYTHON_POLL_NS = 400,
    PYTHON_REQUEST_NS = 30,
    FORTRAN_POLL_NS = 30,
    FORTRAN_REQUEST_NS = 10, /* to turn its integer into a pointer */
    PARTY_REQUEST_NS = 2,    /* our own look-up */
};

/* For the poll in progress. */
static inline uint64_t allowances_poll_ns(union segment_site site, uint64_t requests)
{
    if (names_is_mpi4py(site.module))
        return PYTHON_POLL_NS + requests * PYTHON_REQUEST_NS;
    const uint64_t ours =
        UNSEEN_POLL_NS + (requests <= REQUEST_PEERS_MOST ? requests * PARTY_REQUEST_NS : 0);
    if (!fortran_note.caller)
        return ours;
    const bool converts = library.abi.handle_bytes != sizeof(uint32_t);
    return ours + FORTRAN_POLL_NS + (converts ? requests * FORTRAN_REQUEST_NS : 0);
}
