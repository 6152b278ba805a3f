/* A translation layer over the MPI that LAYER_MPI names. It aborts at a handle that is not its own.
 * LAYER_STYLE has words for how it reaches that MPI:
 *   global   it opens it with RTLD_GLOBAL
 *   kept     it looks up the functions once, before it starts it
 *   pmpi     it calls the PMPI_x of the global scope
 *   guarded  it has an unreadable page among its variables, as below a user-level thread's stack
 * Built with PROFILING, it has a profiling interface of its own. */
#include "layer.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define FUNCTIONS(X) X(Init) X(Finalize) X(Comm_rank) X(Bcast) X(Send) X(Irecv) X(Wait)
#define ID(name) ID_##name,
#define NAME(name) "PMPI_" #name,
enum function { FUNCTIONS(ID) FUNCTION_COUNT };
static const char *const names[] = {FUNCTIONS(NAME)};

enum { MPICH_WORLD = 0x44000000, MPICH_INT = 0x4c000405, MPICH_NO_STATUS = 1 };

static void *library, *kept[FUNCTION_COUNT];
static intptr_t world, integer, no_status, pending;

static bool has_style(const char *word)
{
    const char *style = getenv("LAYER_STYLE");
    return style && strstr(style, word);
}

static void *find(enum function function)
{
    if (kept[function])
        return kept[function];
    return has_style("pmpi") ? dlsym(RTLD_DEFAULT, names[function])
                             : dlsym(library, names[function] + 1);
}

typedef int (*any_function)(intptr_t, intptr_t, intptr_t, intptr_t, intptr_t, intptr_t, intptr_t);

static int call(enum function function, const intptr_t *words)
{
    return ((any_function)find(function))(words[0], words[1], words[2], words[3], words[4],
                                          words[5], words[6]);
}
#define CALL(name, ...) call(ID_##name, (intptr_t[7]){__VA_ARGS__})

static intptr_t translate(intptr_t given, intptr_t ours, intptr_t theirs)
{
    if (given != ours)
        abort();
    return theirs;
}
#define COMM(comm) translate(comm, LAYER_WORLD, world)
#define TYPE(type) translate(type, LAYER_INT, integer)

static void guard_a_page(void)
{
    enum { LARGEST_PAGE_BYTES = 65536 };
    static char stack[2 * LARGEST_PAGE_BYTES];
    if (mprotect(stack + -(uintptr_t)stack % LARGEST_PAGE_BYTES, 1, PROT_NONE) != 0)
        abort();
}

int MPI_Init(int *argc, char ***argv)
{
    if (has_style("guarded"))
        guard_a_page();
    library = dlopen(getenv("LAYER_MPI"), RTLD_LAZY | (has_style("global") ? RTLD_GLOBAL : 0));
    if (!library)
        abort();
    const intptr_t open_mpi_world = (intptr_t)dlsym(library, "ompi_mpi_comm_world");
    world = open_mpi_world ? open_mpi_world : MPICH_WORLD;
    integer = open_mpi_world ? (intptr_t)dlsym(library, "ompi_mpi_int") : MPICH_INT;
    no_status = open_mpi_world ? 0 : MPICH_NO_STATUS;
    for (enum function function = 0; has_style("kept") && function < FUNCTION_COUNT; function++)
        kept[function] = find(function);
    return CALL(Init, (intptr_t)argc, (intptr_t)argv);
}

int MPI_Finalize(void)
{
    return CALL(Finalize, 0);
}

int MPI_Comm_rank(intptr_t comm, int *rank)
{
    return CALL(Comm_rank, COMM(comm), (intptr_t)rank);
}

int MPI_Bcast(void *buffer, int count, intptr_t type, int root, intptr_t comm)
{
    return CALL(Bcast, (intptr_t)buffer, count, TYPE(type), root, COMM(comm));
}

int MPI_Send(const void *buffer, int count, intptr_t type, int rank, int tag, intptr_t comm)
{
    return CALL(Send, (intptr_t)buffer, count, TYPE(type), rank, tag, COMM(comm));
}

int MPI_Irecv(void *buffer, int count, intptr_t type, int rank, int tag, intptr_t comm,
              intptr_t *request)
{
    *request = LAYER_REQUEST;
    return CALL(Irecv, (intptr_t)buffer, count, TYPE(type), rank, tag, COMM(comm),
                (intptr_t)&pending);
}

int MPI_Wait(intptr_t *request, intptr_t status)
{
    const intptr_t theirs = translate(*request, LAYER_REQUEST, (intptr_t)&pending);
    *request = 0;
    return CALL(Wait, theirs, translate(status, LAYER_NO_STATUS, no_status));
}

#ifdef PROFILING
#define ALIAS(name) extern __typeof__(MPI_##name) PMPI_##name __attribute__((alias("MPI_" #name)));
FUNCTIONS(ALIAS)

int PMPI_Get_library_version(char *version, int *length)
{
    *length = sprintf(version, "A layer");
    return 0;
}
#endif
