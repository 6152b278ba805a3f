/* collectives.c - every collective, blocking and not, and communicators that do not last. */
#include "planted.h"

static int counts[MOST_RANKS], offsets[MOST_RANKS];
static MPI_Aint wide_offsets[MOST_RANKS];
static MPI_Datatype types[MOST_RANKS];
static MPI_Comm ring;

void collectives_start(void)
{
    for (int i = 0; i < size; i++) {
        counts[i] = plan.bytes;
        offsets[i] = i * plan.bytes;
        wide_offsets[i] = offsets[i];
        types[i] = MPI_BYTE;
    }
    MPI_Cart_create(MPI_COMM_WORLD, 1, &size, (int[]){size > 2}, 0, &ring);
}

void collectives_finish(void)
{
    MPI_Comm_free(&ring);
}

/* Without a request, the blocking form. */
#define CALL(blocking, nonblocking, ...) \
    (request ? MPI_##nonblocking(__VA_ARGS__, request) : MPI_##blocking(__VA_ARGS__))
#define BLOCKS outgoing, plan.bytes, MPI_BYTE, incoming, plan.bytes, MPI_BYTE
#define OPERANDS outgoing, incoming, plan.bytes, MPI_UNSIGNED_CHAR, MPI_BOR
#define EACH(buffer) buffer, counts, offsets, MPI_BYTE

static int root(void)
{
    return is_variant("scan") || is_variant("exscan") ? size - 1 : step % size;
}

static void collect(MPI_Request *request)
{
    MPI_Comm world = MPI_COMM_WORLD;
    if (is_variant("barrier"))
        CALL(Barrier, Ibarrier, world);
    else if (is_variant("allreduce"))
        CALL(Allreduce, Iallreduce, OPERANDS, world);
    else if (is_variant("reduce"))
        CALL(Reduce, Ireduce, OPERANDS, root(), world);
    else if (is_variant("scan"))
        CALL(Scan, Iscan, OPERANDS, world);
    else if (is_variant("exscan"))
        CALL(Exscan, Iexscan, OPERANDS, world);
    else if (is_variant("gather"))
        CALL(Gather, Igather, BLOCKS, root(), world);
    else if (is_variant("gatherv"))
        CALL(Gatherv, Igatherv, outgoing, plan.bytes, MPI_BYTE, EACH(incoming), root(), world);
    else if (is_variant("allgather"))
        CALL(Allgather, Iallgather, BLOCKS, world);
    else if (is_variant("allgatherv"))
        CALL(Allgatherv, Iallgatherv, outgoing, plan.bytes, MPI_BYTE, EACH(incoming), world);
    else if (is_variant("alltoall"))
        CALL(Alltoall, Ialltoall, BLOCKS, world);
    else if (is_variant("alltoallv"))
        CALL(Alltoallv, Ialltoallv, EACH(outgoing), EACH(incoming), world);
    else if (is_variant("alltoallw"))
        CALL(Alltoallw, Ialltoallw, outgoing, counts, offsets, types, incoming, counts, offsets,
             types, world);
    else if (is_variant("reduce_scatter"))
        CALL(Reduce_scatter, Ireduce_scatter, outgoing, incoming, counts, MPI_UNSIGNED_CHAR,
             MPI_BOR, world);
    else if (is_variant("reduce_scatter_block"))
        CALL(Reduce_scatter_block, Ireduce_scatter_block, OPERANDS, world);
    else if (is_variant("neighbor_allgather"))
        CALL(Neighbor_allgather, Ineighbor_allgather, BLOCKS, ring);
    else if (is_variant("neighbor_allgatherv"))
        CALL(Neighbor_allgatherv, Ineighbor_allgatherv, outgoing, plan.bytes, MPI_BYTE,
             EACH(incoming), ring);
    else if (is_variant("neighbor_alltoall"))
        CALL(Neighbor_alltoall, Ineighbor_alltoall, BLOCKS, ring);
    else if (is_variant("neighbor_alltoallv"))
        CALL(Neighbor_alltoallv, Ineighbor_alltoallv, EACH(outgoing), EACH(incoming), ring);
    else if (is_variant("neighbor_alltoallw"))
        CALL(Neighbor_alltoallw, Ineighbor_alltoallw, outgoing, counts, wide_offsets, types,
             incoming, counts, wide_offsets, types, ring);
    else
        fail(plan.variant);
}

/* What went to one rank comes back, so that none runs ahead of the others. */
static void distribute(MPI_Request *request)
{
    if (is_variant("reduce") || is_variant("scan") || is_variant("exscan"))
        CALL(Bcast, Ibcast, incoming, plan.bytes, MPI_BYTE, root(), MPI_COMM_WORLD);
    else if (is_variant("gather"))
        CALL(Scatter, Iscatter, BLOCKS, root(), MPI_COMM_WORLD);
    else if (is_variant("gatherv"))
        CALL(Scatterv, Iscatterv, EACH(outgoing), incoming, plan.bytes, MPI_BYTE, root(),
             MPI_COMM_WORLD);
}

void blocking_step(void)
{
    work();
    collect(NULL);
    distribute(NULL);
}

void nonblocking_step(void)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (!plan.overlap)
        work();
    collect(&request);
    if (plan.overlap)
        work();
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    distribute(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* The work is done while one of the step's communicators is new, and each has `tags` calls. */
void churn_step(void)
{
    for (int made = 0; made < plan.communicators; made++) {
        MPI_Comm fresh;
        if (is_variant("dup"))
            MPI_Comm_dup(MPI_COMM_WORLD, &fresh);
        else
            MPI_Comm_split(MPI_COMM_WORLD, 0, (rank + step) % size, &fresh);
        if (made == step % plan.communicators)
            work();
        for (int call = 0; call < plan.tags; call++)
            MPI_Allreduce(OPERANDS, fresh);
        MPI_Comm_free(&fresh);
    }
}
