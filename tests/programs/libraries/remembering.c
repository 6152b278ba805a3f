/* Probes for functions once, in its constructor, and goes by the answers later. It is built as a
 * library, and run by a program that is linked to it or by one that opens it. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>

#if MPI_VERSION < 4
int MPI_Bcast_c(void *, MPI_Count, MPI_Datatype, int, MPI_Comm);
int MPI_Barrier_init(MPI_Comm, MPI_Info, MPI_Request *);
#endif
#pragma weak MPI_Bcast_c

static bool has_large_counts, has_persistent_barrier;

static __attribute__((constructor)) void probe(void)
{
    has_large_counts = MPI_Bcast_c != NULL;
    has_persistent_barrier = dlsym(RTLD_DEFAULT, "MPI_Barrier_init") != NULL;
}

int broadcast(void)
{
    int value = 0;
    MPI_Init(NULL, NULL);
    int error = has_large_counts ? MPI_Bcast_c(&value, 1, MPI_INT, 0, MPI_COMM_WORLD)
                                 : MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);
    if (has_persistent_barrier) {
        MPI_Request request;
        __typeof__(MPI_Barrier_init) *make = dlsym(RTLD_DEFAULT, "MPI_Barrier_init");
        error |= make(MPI_COMM_WORLD, MPI_INFO_NULL, &request) | MPI_Request_free(&request);
    }
    printf("found %d %d, error %d\n", has_large_counts, has_persistent_barrier, error);
    return MPI_Finalize();
}
