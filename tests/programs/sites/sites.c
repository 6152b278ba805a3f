/* Prints the line of each call, as the compiler counts it. It is built by its test. */
#include <mpi.h>
#include <stdio.h>

#define AT(name, call) (printf("at %s %d\n", name, __LINE__), call)

static int value;

static inline __attribute__((always_inline)) void inlined(void)
{
    AT("Bcast", MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD));
}

static inline __attribute__((always_inline)) void deepest(void)
{
    AT("Scan", MPI_Scan(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
}

static inline __attribute__((always_inline)) void deeper(void)
{
    AT("middle", deepest());
}

/* The return address is the first instruction of the next line. */
static __attribute__((noinline)) void hidden(void)
{
    AT("Barrier", MPI_Barrier(MPI_COMM_WORLD));
    value++;
}

__attribute__((noinline)) void exported(void)
{
    AT("Allreduce", MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
    value++;
}

int main(void)
{
    MPI_Init(NULL, NULL);
    AT("outer", inlined());
    AT("first", deeper());
    AT("second", deeper());
    hidden();
    exported();
    MPI_Comm_set_name(MPI_COMM_WORLD, "=1+1,\"\033[31m");
    MPI_Finalize();
    return 0;
}
