/* collective.h - which members of a collective one of them cannot return without. */
#pragma once

#include "proto/function.h"
#include "proto/instant.h"

#define COLLECTIVE_FORMS(name, nonblocking) \
    FUNCTION_##name : case FUNCTION_##nonblocking : case FUNCTION_##name##_init

/* A call that moves nothing may return at once, as may a member of one with varying counts. */
static inline enum collective_need collective_need_of(uint32_t function, bool receives,
                                                      bool is_root)
{
    switch (function) {
    case COLLECTIVE_FORMS(Barrier, Ibarrier):
        return COLLECTIVE_NEEDS_ALL;
    case COLLECTIVE_FORMS(Allreduce, Iallreduce):
    case COLLECTIVE_FORMS(Allgather, Iallgather):
    case COLLECTIVE_FORMS(Alltoall, Ialltoall):
    case COLLECTIVE_FORMS(Reduce_scatter, Ireduce_scatter):
    case COLLECTIVE_FORMS(Reduce_scatter_block, Ireduce_scatter_block):
        return receives ? COLLECTIVE_NEEDS_ALL : COLLECTIVE_NEEDS_SOME;
    case COLLECTIVE_FORMS(Reduce, Ireduce):
    case COLLECTIVE_FORMS(Gather, Igather):
        return receives && is_root ? COLLECTIVE_NEEDS_ALL : COLLECTIVE_NEEDS_SOME;
    case COLLECTIVE_FORMS(Bcast, Ibcast):
    case COLLECTIVE_FORMS(Scatter, Iscatter):
    case COLLECTIVE_FORMS(Scatterv, Iscatterv):
        return receives && !is_root ? COLLECTIVE_NEEDS_ROOT : COLLECTIVE_NEEDS_SOME;
    default:
        return function_has(function, TRAIT_NEIGHBOURS) ? COLLECTIVE_NEEDS_NEIGHBOURS
                                                        : COLLECTIVE_NEEDS_SOME;
    }
}
