/* One rank spawns two worlds of two ranks that live at once. Hydra, given two nodes, places the
 * ranks of "second" the other way round from those of "first". */
#include <mpi.h>
#include <stdlib.h>

enum { WORLDS = 2 };

int main(int argc, char **argv)
{
    if (argc > 1)
        setenv("MPIWATCH_NAME", argv[1], 1);
    MPI_Init(NULL, NULL);
    MPI_Comm others[WORLDS];
    MPI_Comm_get_parent(others);
    char *names[WORLDS][2] = {{"first", NULL}, {"second", NULL}};
    const int count = argc > 1 ? 1 : WORLDS;
    for (int i = 0; argc == 1 && i < count; i++)
        MPI_Comm_spawn(argv[0], names[i], 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &others[i],
                       MPI_ERRCODES_IGNORE);
    for (int i = 0; i < count; i++) {
        MPI_Barrier(others[i]);
        MPI_Comm_disconnect(&others[i]);
    }
    MPI_Finalize();
    return 0;
}
