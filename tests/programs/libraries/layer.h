/* The interface of layer.c. No MPI has these handles. */
#pragma once

#include <stdint.h>

enum { LAYER_WORLD = 0x7001, LAYER_INT = 0x7002, LAYER_REQUEST = 0x7003, LAYER_NO_STATUS = 0x7004 };

int MPI_Init(int *argc, char ***argv);
int MPI_Finalize(void);
int MPI_Comm_rank(intptr_t comm, int *rank);
int MPI_Bcast(void *buffer, int count, intptr_t type, int root, intptr_t comm);
int MPI_Send(const void *buffer, int count, intptr_t type, int rank, int tag, intptr_t comm);
int MPI_Irecv(void *buffer, int count, intptr_t type, int rank, int tag, intptr_t comm,
              intptr_t *request);
int MPI_Wait(intptr_t *request, intptr_t status);
