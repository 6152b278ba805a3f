/* sessions.h - the open sessions, through any of which MPI can be asked for the world's group.
 * We keep no group of our own, since it would have to outlive its session. */
#pragma once

#include "client/hook/mpi/abi.h"

/* No MPI library uses either value as a session's handle. */
enum { SESSION_NONE, SESSION_OF_MPI_INIT };

void sessions_add(mpi_word session);

/* Before it is finalized. Waits while a session is borrowed. */
void sessions_remove(mpi_word session);

/* An open one, or SESSION_NONE. Either way, sessions_return must follow. */
mpi_word sessions_borrow(void);
void sessions_return(void);
