/* usage: sharing SCENARIO
 * Each of two ranks has 100 MB of a shared window, and frees it before the end.
 *   both     each reads all of the window
 *   late     as both, but rank 0 has touched all of it a second before rank 1 begins
 *   own      each touches only its own part
 *   scratch  as both, but earlier each had 400 MB to itself */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PART_BYTES = 100000000, SCRATCH_BYTES = 4 * PART_BYTES, STRIDE = 4096 };

static void touch(volatile char *bytes, size_t count)
{
    for (size_t i = 0; i < count; i += STRIDE)
        bytes[i] = 1;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    if (strcmp(argv[1], "scratch") == 0) {
        char *scratch = malloc(SCRATCH_BYTES);
        touch(scratch, SCRATCH_BYTES);
        free(scratch);
    }
    MPI_Win window;
    MPI_Aint size;
    char *own, *other;
    int rank, unit;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Win_allocate_shared(PART_BYTES, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &own, &window);
    MPI_Win_shared_query(window, 1 - rank, &size, &unit, &other);
    if (strcmp(argv[1], "late") == 0) {
        touch(own, rank == 0 ? 2 * (size_t)PART_BYTES : 0);
        sleep(1);
        MPI_Barrier(MPI_COMM_WORLD);
        usleep(100000);
    }
    touch(own, PART_BYTES);
    if (strcmp(argv[1], "own") != 0)
        touch(other, PART_BYTES);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
