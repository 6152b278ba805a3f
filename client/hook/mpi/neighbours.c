#include "client/hook/mpi/neighbours.h"

#include "client/hook/base/heap.h"
#include "client/hook/mpi/library.h"

/* Every MPI-3 library has them. */
#define QUESTIONS(X)                                                        \
    X(Cart_shift, mpi_word, int, int, int *, int *)                         \
    X(Cartdim_get, mpi_word, int *)                                         \
    X(Dist_graph_neighbors, mpi_word, int, int *, int *, int, int *, int *) \
    X(Dist_graph_neighbors_count, mpi_word, int *, int *, int *)            \
    X(Graph_neighbors, mpi_word, int, int, int *)                           \
    X(Graph_neighbors_count, mpi_word, int, int *)                          \
    X(Topo_test, mpi_word, int *)

static struct {
    QUESTIONS(LIBRARY_DECLARE)
} ask;

void neighbours_bind(void)
{
    QUESTIONS(LIBRARY_FIND)
}

static uint64_t find_nulls(const int *ranks, int count)
{
    uint64_t nulls = 0;
    for (int i = 0; i < count && i < NEIGHBOURS_MARKED; i++)
        nulls |= (uint64_t)(ranks[i] == library.abi.proc_null) << i;
    return nulls;
}

static struct neighbours in_grid(mpi_word comm, int *ranks)
{
    int dimensions = 0;
    uint64_t nulls = 0;
    ask.Cartdim_get(comm, &dimensions);
    for (int i = 0; i < dimensions; i++) {
        int sides[2] = {0};
        ask.Cart_shift(comm, i, 1, &sides[0], &sides[1]);
        nulls |= i < NEIGHBOURS_MARKED / 2 ? find_nulls(sides, 2) << 2 * i : 0;
        if (ranks)
            memcpy(ranks + 2 * (size_t)i, sides, sizeof sides);
    }
    return (struct neighbours){2 * dimensions, 2 * dimensions, nulls, nulls};
}

static struct neighbours in_graph(mpi_word comm, int *ranks)
{
    int degree = 0;
    const int rank = library_communicator(comm).rank;
    ask.Graph_neighbors_count(comm, rank, &degree);
    if (ranks)
        ask.Graph_neighbors(comm, rank, degree, ranks);
    return (struct neighbours){.sources = degree, .destinations = degree};
}

/* Some libraries write all the neighbours, however few are asked for. */
static struct neighbours in_distributed_graph(mpi_word comm, int *ranks)
{
    int in = 0, out = 0, weighted = 0;
    ask.Dist_graph_neighbors_count(comm, &in, &out, &weighted);
    const size_t bytes = (2 * ((size_t)in + (size_t)out) + 1) * sizeof(int);
    int *sources = heap_alloc(bytes);
    if (!sources)
        return (struct neighbours){0};
    int *destinations = sources + in, *weights = destinations + out;
    ask.Dist_graph_neighbors(comm, in, sources, weights, out, destinations, weights + in);
    struct neighbours near = {in, out, find_nulls(sources, in), find_nulls(destinations, out)};
    if (ranks)
        memcpy(ranks, sources, (size_t)in * sizeof *ranks);
    heap_free(sources, bytes);
    return near;
}

struct neighbours neighbours_ask(mpi_word comm, int *sources)
{
    KEEP_ERRNO;
    int topology = -1;
    ask.Topo_test(comm, &topology);
    if (topology < 0)
        return (struct neighbours){0};
    if (topology == library.abi.cartesian)
        return in_grid(comm, sources);
    return topology == library.abi.graph ? in_graph(comm, sources)
                                         : in_distributed_graph(comm, sources);
}
