/* neighbours.h - a rank's neighbours in a communicator's topology, as MPI orders them. */
#pragma once

#include "client/hook/mpi/abi.h"

/* A neighbour past these is never taken for MPI_PROC_NULL. A grid would need 33 dimensions. */
enum { NEIGHBOURS_MARKED = 64 };

struct neighbours {
    int sources;
    int destinations;
    uint64_t null_sources; /* a bit for each that is MPI_PROC_NULL */
    uint64_t null_destinations;
};

/* Once the library is open. */
void neighbours_bind(void);

/* Asks MPI, under the rules of library.h, about a communicator that has a topology. Unless
 * `sources` is NULL, it has room for their ranks. */
struct neighbours neighbours_ask(mpi_word comm, int *sources);

static inline bool neighbour_is_null(uint64_t nulls, int index)
{
    return index < NEIGHBOURS_MARKED && (nulls >> index & 1);
}
