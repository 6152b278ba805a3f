/* free_guard.h - keeps our questions about a handle apart from its freeing.
 * Another thread may free a type or communicator under a call, and asking MPI about it afterwards
 * would abort the job or return rubbish. */
#pragma once

#include "client/hook/mpi/abi.h"

/* Before MPI frees it. Waits for the questions that are under way. */
void free_guard_note(mpi_word handle);

/* Fails if the handle may have been freed since then. Otherwise it lives until free_guard_release.
 */
bool free_guard_hold(mpi_word handle, uint64_t since_ticks);
void free_guard_release(mpi_word handle);
