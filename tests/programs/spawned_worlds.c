/* One rank spawns two worlds of two ranks that live at once. The launcher places "first", and
 * "second" is on the hosts of the argument. */
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    const int is_spawned = argc > 2;
    if (is_spawned)
        setenv("MPIWATCH_NAME", argv[2], 1);
    MPI_Init(NULL, NULL);
    MPI_Comm others[2];
    MPI_Comm_get_parent(others);
    char *arguments[2][3] = {{argv[1], "first", NULL}, {argv[1], "second", NULL}};
    MPI_Info places[2] = {MPI_INFO_NULL};
    MPI_Info_create(&places[1]);
    MPI_Info_set(places[1], "host", argv[1]);
    for (int i = 0; !is_spawned && i < 2; i++)
        MPI_Comm_spawn(argv[0], arguments[i], 2, places[i], 0, MPI_COMM_WORLD, &others[i],
                       MPI_ERRCODES_IGNORE);
    for (int i = 0; i < (is_spawned ? 1 : 2); i++) {
        MPI_Barrier(others[i]);
        MPI_Comm_disconnect(&others[i]);
    }
    MPI_Info_free(&places[1]);
    MPI_Finalize();
    return 0;
}
