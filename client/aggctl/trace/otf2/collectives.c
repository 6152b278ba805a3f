#include "client/aggctl/trace/otf2/collectives.h"

#include "proto/function.h"

// clang-format off
#define AS(operation, role) {OTF2_REGION_ROLE_##role, OTF2_COLLECTIVE_OP_##operation}
#define FORMS(blocking, nonblocking, operation, role)  \
    [FUNCTION_##blocking] = AS(operation, role),       \
    [FUNCTION_##nonblocking] = AS(operation, role),    \
    [FUNCTION_##blocking##_init] = AS(operation, role)
// clang-format on

struct otf2_collective otf2_collective_of(uint32_t function)
{
    static const struct otf2_collective table[FUNCTION_COUNT] = {
        FORMS(Barrier, Ibarrier, BARRIER, BARRIER),
        FORMS(Bcast, Ibcast, BCAST, COLL_ONE2ALL),
        FORMS(Scatter, Iscatter, SCATTER, COLL_ONE2ALL),
        FORMS(Scatterv, Iscatterv, SCATTERV, COLL_ONE2ALL),
        FORMS(Gather, Igather, GATHER, COLL_ALL2ONE),
        FORMS(Gatherv, Igatherv, GATHERV, COLL_ALL2ONE),
        FORMS(Reduce, Ireduce, REDUCE, COLL_ALL2ONE),
        FORMS(Allgather, Iallgather, ALLGATHER, COLL_ALL2ALL),
        FORMS(Allgatherv, Iallgatherv, ALLGATHERV, COLL_ALL2ALL),
        FORMS(Alltoall, Ialltoall, ALLTOALL, COLL_ALL2ALL),
        FORMS(Alltoallv, Ialltoallv, ALLTOALLV, COLL_ALL2ALL),
        FORMS(Alltoallw, Ialltoallw, ALLTOALLW, COLL_ALL2ALL),
        FORMS(Allreduce, Iallreduce, ALLREDUCE, COLL_ALL2ALL),
        FORMS(Reduce_scatter, Ireduce_scatter, REDUCE_SCATTER, COLL_ALL2ALL),
        FORMS(Reduce_scatter_block, Ireduce_scatter_block, REDUCE_SCATTER_BLOCK, COLL_ALL2ALL),
        FORMS(Scan, Iscan, SCAN, COLL_OTHER),
        FORMS(Exscan, Iexscan, EXSCAN, COLL_OTHER),
        [FUNCTION_Win_fence] = AS(BARRIER, RMA),
        [FUNCTION_Win_free] = AS(DESTROY_HANDLE, RMA),
        [FUNCTION_Win_set_info] = AS(BARRIER, RMA),
        [FUNCTION_Comm_set_info] = AS(BARRIER, FUNCTION),
        [FUNCTION_Comm_free] = AS(DESTROY_HANDLE, FUNCTION),
        [FUNCTION_Comm_disconnect] = AS(DESTROY_HANDLE, FUNCTION),
    };
    if (function >= FUNCTION_COUNT)
        return (struct otf2_collective){0};
    if (!table[function].role && function_class(function) == CLASS_MANAGEMENT)
        return (struct otf2_collective)AS(CREATE_HANDLE, FUNCTION);
    return table[function];
}
