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

/* A window that all of the communicator's members have made. */
void communicator_id_add_window(mpi_word comm, mpi_word window, uint64_t since_ticks);

/* Likewise a file, under a key that is no other handle. */
void communicator_id_add_file(mpi_word comm, mpi_word key, uint64_t since_ticks);

/* The slot in groups.h of a window or file, or of a communicator that has been made or given a row.
 */
uint16_t communicator_id_group(mpi_word handle);

/* Its row in the segment, which it gets at first use. 0 if it has no id, or there is no room. */
uint16_t communicator_id_row(mpi_word comm, uint64_t since_ticks);

/* Tells one communicator from a later one with its handle. */
struct rowless_communicator {
    mpi_word handle;
    uint64_t id;
};

/* For one that has no row. False if it can never have one. */
bool communicator_id_may_earn(mpi_word comm, struct rowless_communicator *rowless);

/* It gets a row at its next use, so one that is freed first takes none. */
void communicator_id_grant_row(struct rowless_communicator rowless);

void communicator_id_rename(mpi_word comm, uint64_t since_ticks);
void communicator_id_forget(mpi_word comm);
