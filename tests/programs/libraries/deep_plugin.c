/* For bypassing.c. */
#include <mpi.h>
#include <stddef.h>

int start(void)
{
    return MPI_Init(NULL, NULL);
}

int meet(MPI_Comm comm)
{
    return BARRIER(comm);
}
