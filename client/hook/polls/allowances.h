/* allowances.h - the time that a poll takes on its way from the program to MPI, which is no work.
 *
 * It cannot be measured, and may be ten times that of the poll. The allowances are generous, and
 * in the processor's cycles. */
#pragma once

#include "client/hook/mpi/fortran.h"
#include "client/hook/segment/names.h"
#include "client/hook/thread/request_peers.h"

enum {
    UNSEEN_POLL_CYCLES = 60, /* three times what a poll may hide behind a reading of the clock */
    PYTHON_POLL_CYCLES = 1600,
    PYTHON_REQUEST_CYCLES = 120,
    FORTRAN_POLL_CYCLES = 120,
    FORTRAN_REQUEST_CYCLES = 40, /* to turn its integer into a pointer */
    PARTY_REQUEST_CYCLES = 8,    /* our own look-up */
};

/* For the poll in progress. */
static inline uint64_t allowances_poll_cycles(union segment_site site, uint64_t requests)
{
    if (names_is_mpi4py(site.module))
        return PYTHON_POLL_CYCLES + requests * PYTHON_REQUEST_CYCLES;
    const uint64_t ours =
        UNSEEN_POLL_CYCLES + (requests <= REQUEST_PEERS_MOST ? requests * PARTY_REQUEST_CYCLES : 0);
    if (!fortran_note.caller)
        return ours;
    const bool converts = library.abi.handle_bytes != sizeof(uint32_t);
    return ours + FORTRAN_POLL_CYCLES + (converts ? requests * FORTRAN_REQUEST_CYCLES : 0);
}
