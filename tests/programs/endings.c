/* Two ranks, of which rank 1 ends the run while rank 0 waits in a barrier.
 *
 *   at_once  it calls MPI_Abort straight after MPI_Init
 *   direct   it calls MPI_Abort after 0.2 s
 *   fatal    it makes a wrong call under the default error handler after 0.2 s
 *
 * With `unlink`, the executable is instead deleted before MPI_Init, and the run finishes.
 */
#include <mpi.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    const char *ending = argv[1];
    if (strcmp(ending, "unlink") == 0)
        unlink(argv[0]);
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (strcmp(ending, "at_once") != 0)
        MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1 && (strcmp(ending, "direct") == 0 || strcmp(ending, "fatal") == 0))
        usleep(200000);
    if (rank == 1 && strcmp(ending, "fatal") == 0)
        MPI_Send(&rank, 1, MPI_INT, 99, 0, MPI_COMM_WORLD);
    else if (rank == 1 && strcmp(ending, "unlink") != 0)
        MPI_Abort(MPI_COMM_WORLD, 7);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
