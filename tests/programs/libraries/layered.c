/* A program of two ranks for layer.c. It is also built as a module. */
#include "layer.h"

#include <stddef.h>
#include <stdio.h>

enum { ROUNDS = 3, SENT = 5, ROOM = 8 };

int exchange(void);

int exchange(void)
{
    int rank = -1, sum = 0;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(LAYER_WORLD, &rank);
    for (int round = 0; round < ROUNDS; round++) {
        int out[SENT] = {rank ? 0 : 14}, in[ROOM] = {0};
        intptr_t request;
        MPI_Bcast(out, 1, LAYER_INT, 0, LAYER_WORLD);
        MPI_Irecv(in, ROOM, LAYER_INT, 1 - rank, 0, LAYER_WORLD, &request);
        MPI_Send(out, SENT, LAYER_INT, 1 - rank, 0, LAYER_WORLD);
        MPI_Wait(&request, LAYER_NO_STATUS);
        sum += in[0];
    }
    if (rank == 0)
        printf("%d\n", sum);
    return MPI_Finalize(); /* a tail call */
}

int main(void)
{
    return exchange();
}
