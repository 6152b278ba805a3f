/* communicator_id.h - a communicator's id, which its members work out alike with no message, and
 * its row. Handles are ones that MPI has just accepted or made. */
#pragma once

#include "client/hook/mpi/library.h"

/* All of the parent's members have made this call, though some may have got MPI_COMM_NULL. */
void lineage_derive(mpi_word parent, mpi_word child, uint64_t since_ticks);

/* The same for a duplicate about which nothing may be asked yet. */
void lineage_post_duplicate(mpi_word parent, mpi_word child, uint64_t since_ticks);

/* Only its own members have made this call. */
void lineage_convene(mpi_word comm, uint64_t since_ticks);

/* Its row among the labels, which it gets at first use. 0 if it has no id, or there is no room. */
uint16_t lineage_row(mpi_word comm, uint64_t since_ticks);

void lineage_rename(mpi_word comm, uint64_t since_ticks);
void lineage_forget(mpi_word comm);
