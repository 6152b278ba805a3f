/* usage: bypassing SCENARIO LIBRARY
 * Rank 0 sleeps 0.1 s and rank 1 0.3 s. Then they meet in 5 barriers, by a way that does not lead
 * through the global scope, and in one broadcast as usual. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef int (*meeting)(MPI_Comm);

static void *find(const char *library, int flags, const char *name)
{
    void *handle = dlopen(library, flags);
    void *address = handle ? dlsym(handle, name) : NULL;
    if (!address)
        abort();
    return address;
}

static meeting find_meeting(const char *scenario, const char *library)
{
    if (strstr(scenario, "dlsym"))
        return (meeting)find(library, RTLD_LAZY,
                             strstr(scenario, "pmpi") ? "PMPI_Barrier" : "MPI_Barrier");
    return (meeting)find(library, RTLD_DEEPBIND | (strstr(scenario, "lazy") ? RTLD_LAZY : RTLD_NOW),
                         "meet");
}

int bypass(const char *scenario, const char *library)
{
    meeting meet = strstr(scenario, "early") ? find_meeting(scenario, library) : NULL;
    if (strstr(scenario, "starts"))
        ((int (*)(void))find(library, RTLD_DEEPBIND | RTLD_NOW, "start"))();
    else
        MPI_Init(NULL, NULL);
    if (!meet)
        meet = find_meeting(scenario, library);
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    usleep(rank ? 300000 : 100000);
    for (int i = 0; i < 5; i++)
        meet(MPI_COMM_WORLD);
    if (!strstr(scenario, "only"))
        MPI_Bcast(&rank, 1, MPI_INT, 0, MPI_COMM_WORLD);
    return MPI_Finalize();
}

int main(int argc, char **argv)
{
    return argc == 3 ? bypass(argv[1], argv[2]) : EXIT_FAILURE;
}
