/* Runs that hang until they are killed. A test finds a line by the comment on it, so those
 * calls must not be tail calls. */
#include "scenario.h"

#include <unistd.h>

static int value;

/* The last rank never reaches the second collective. */
static void outside(void)
{
    MPI_Barrier(WORLD);
    while (rank == size - 1)
        pause();
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, WORLD); /* sum */
    abort();
}

/* On two ranks. */
static void cycle(void)
{
    MPI_Request request;
    MPI_Sendrecv_replace(&value, 1, MPI_INT, 1 - rank, 9, 1 - rank, 9, WORLD, MPI_STATUS_IGNORE);
    if (rank == 0)
        MPI_Recv(&value, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE); /* receive */
    MPI_Irecv(&value, 1, MPI_INT, 0, 0, WORLD, &request);
    for (const double start = MPI_Wtime(); MPI_Wtime() - start < 0.6;)
        MPI_Iprobe(0, 55, WORLD, &(int){0}, MPI_STATUS_IGNORE);
    for (int done = 0; !done;)
        MPI_Test(&request, &done, MPI_STATUS_IGNORE); /* spin */
}

static void absent(void)
{
    if (rank == 1)
        MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE); /* stray */
    MPI_Barrier(WORLD);                                                            /* meet */
    abort();
}

static __attribute__((noinline)) void receive(int tag)
{
    MPI_Request request;
    MPI_Irecv(&value, 1, MPI_INT, 1, tag, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE); /* wrapper */
    __asm__ volatile("");
}

/* On two ranks. Rank 0 hangs by the second of two paths that it has often taken, and that differ
 * in one return address. */
static void mistagged(void)
{
    for (int step = 0; step < 100; step++) {
        if (rank == 0) {
            receive(3);
            receive(1); /* second */
        } else {
            MPI_Send(&value, 1, MPI_INT, 0, 3, WORLD);
            MPI_Send(&value, 1, MPI_INT, 0, step == 50 ? 7 : 1, WORLD);
        }
        MPI_Barrier(WORLD); /* step */
    }
    abort();
}

/* These two are not hung: rank 0 waits for a rank that goes on calling, and all compute. */
static void served(void)
{
    if (rank == 0)
        MPI_Recv(&value, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
    for (;; sleep_ms(500))
        MPI_Barrier(MPI_COMM_SELF);
}

static void computing(void)
{
    MPI_Barrier(WORLD);
    for (;;)
        pause();
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(outside, MPI_THREAD_SINGLE),
        SCENARIO(cycle, MPI_THREAD_SINGLE),
        SCENARIO(absent, MPI_THREAD_SINGLE),
        SCENARIO(served, MPI_THREAD_SINGLE),
        SCENARIO(computing, MPI_THREAD_SINGLE),
        SCENARIO(mistagged, MPI_THREAD_SINGLE),
        {0},
    };
    return play(scenarios, argv[argc > 1]);
}
