/* communicator_id.h - a communicator's id, which its members work out alike with no message, and
 * its row. Handles are ones that MPI has just accepted or made. */
#pragma once

#include "client/hook/mpi/library.h"

/* All of the parent's members have made this call, though some may have got MPI_COMM_NULL. */
void communicator_id_derive(mpi_word parent, mpi_word child, uint64_t since_ticks);

/* The same for a duplicate about which nothing may be asked yet. */
void communicator_id_post_duplicate(mpi_word parent, mpi_word child, uint64_t since_ticks);

/* Only its own members have made this call, as with MPI_Comm_create_group. */
void communicator_id_create(mpi_word comm, uint64_t since_ticks);

/* Its row in the segment, which it gets at first use. 0 if it has no id, or there is no room. */
uint16_t communicator_id_row(mpi_word comm, uint64_t since_ticks);

void communicator_id_rename(mpi_word comm, uint64_t since_ticks);
void communicator_id_forget(mpi_word comm);
