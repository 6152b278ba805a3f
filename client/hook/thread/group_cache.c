#include "client/hook/thread/group_cache.h"

#include "client/hook/mpi/communicator_id.h"
#include "client/hook/mpi/communicators.h"

uint16_t group_cache_learn_window(uint16_t *slot, mpi_word window)
{
    return *slot = communicator_id_group(window);
}

uint32_t group_cache_learn_member(struct cached_member *member, const struct group *group,
                                  enum group_kind kind, int rank, uint64_t since_ticks)
{
    const mpi_word handle = LOAD_RELAXED(group->handle);
    if (!handle || rank < 0)
        return SEGMENT_PEER_OTHER;
    const uint32_t peer = kind == GROUP_OF_WINDOW ? communicators_target(handle, rank, since_ticks)
                                                  : communicators_peer(handle, rank, since_ticks);
    if (peer != SEGMENT_PEER_OTHER)
        *member = (struct cached_member){group->id, rank, peer};
    return peer;
}
