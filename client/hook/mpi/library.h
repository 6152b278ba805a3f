/* library.h - the MPI library under us, and the local questions that we ask of it.
 * A bad handle would run the program's error handler, so ask only about those that MPI has just
 * accepted. Never ask with a lock held: MPI calls back into the program under its own. */
#pragma once

#include "client/hook/mpi/abi.h"
#include "client/hook/mpi/next_symbol.h"
#include "proto/segment.h"

#include <pthread.h>

struct library {
    struct abi abi;
    mpi_word handle_mask;
    mpi_word comm_world;
    mpi_word comm_null;
    mpi_word request_null;
    mpi_word no_op;
    bool concurrent; /* MPI_THREAD_MULTIPLE, or sessions */
};

extern INTERNAL struct library library;

struct communicator {
    int rank;
    int size;
    int remote_size; /* 0 unless it is an intercommunicator */
};

/* For a list of MPI's functions with their parameters, and a struct `ask` of pointers to them. */
#define LIBRARY_DECLARE(name, ...) int (*(name))(__VA_ARGS__);
#define LIBRARY_FIND(name, ...) ask.name = (int (*)(__VA_ARGS__))next_symbol_in_mpi("PMPI_" #name);

/* Once MPI has started. Fails on any library but one of a known family. */
int library_open(void);
bool library_is_open(void);

/* A session has begun, or SESSION_OF_MPI_INIT. The questions below need one. */
void library_add_session(mpi_word session);

/* Fills in the world rank and size, the program's number and the library's name. */
void library_describe(struct segment_identity *identity);

uint64_t library_type_bytes(mpi_word type);
struct communicator library_communicator(mpi_word comm);

void library_name(mpi_word comm, char name[SEGMENT_NAME_BYTES]);

/* Where the ranks that a call names belong. */
enum group_kind { GROUP_LOCAL, GROUP_REMOTE, GROUP_OF_WINDOW, GROUP_ITSELF };

int library_window_size(mpi_word window);
int library_group_size(mpi_word group);

/* Negative for a process of another world. */
void library_world_ranks(mpi_word owner, enum group_kind kind, int count, const int *ranks,
                         int *world_ranks);

bool library_error_is_in_status(int error);

/* The upper half of a register that carries an int is undefined. */
HOT mpi_word library_handle(mpi_word argument)
{
    return argument & library.handle_mask;
}

HOT mpi_word library_handle_at(const void *handles, size_t index)
{
    return abi_handle_at(&library.abi, handles, index);
}

HOT uint64_t library_file_bytes(const void *status, uint64_t asked_bytes)
{
    uint64_t bytes = abi_status_bytes(&library.abi.status, status);
    return bytes < asked_bytes ? bytes : asked_bytes;
}

HOT void library_lock(pthread_mutex_t *lock)
{
    if (UNLIKELY(library.concurrent))
        pthread_mutex_lock(lock);
}

HOT void library_unlock(pthread_mutex_t *lock)
{
    if (UNLIKELY(library.concurrent))
        pthread_mutex_unlock(lock);
}
