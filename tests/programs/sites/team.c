/* A thread's last act in a region is a long call to MPI. It is built by its test. */
#include <mpi.h>
#include <omp.h>
#include <unistd.h>

static int sent, received;

/* The probe returns once the other thread is in its call. */
static __attribute__((noinline)) void receive_late(void)
{
    MPI_Probe(0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    usleep(600 * 1000);
    MPI_Recv(&received, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(void)
{
    int level;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 0)
        receive_late();
    else
        MPI_Ssend(&sent, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    return MPI_Finalize();
}
