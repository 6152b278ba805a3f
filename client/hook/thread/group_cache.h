/* group_cache.h - a thread's look-ups of windows, and of the ranks that only a trace names: roots,
 * targets and the sources of wildcards. Unlike peer_cache.h it takes no row and opens no channel,
 * so tracing changes no count. */
#pragma once

#include "client/hook/base/handle_map.h"
#include "client/hook/mpi/groups.h"
#include "client/hook/mpi/library.h"

enum { GROUP_CACHE_BITS = 6 };

struct group_cache {
    uint16_t windows[1 << GROUP_CACHE_BITS];
    struct cached_member {
        uint64_t id;
        int rank;
        uint32_t peer;
    } members[1 << GROUP_CACHE_BITS];
};

uint16_t group_cache_learn_window(uint16_t *slot, mpi_word window);

HOT uint16_t group_cache_window(struct group_cache *cache, mpi_word window)
{
    uint16_t *slot = &cache->windows[handle_near_hash(window, GROUP_CACHE_BITS)];
    return UNLIKELY(LOAD_RELAXED(groups[*slot].handle) != window)
               ? group_cache_learn_window(slot, window)
               : *slot;
}

uint32_t group_cache_learn_member(struct cached_member *member, const struct group *group,
                                  enum group_kind kind, int rank, uint64_t since_ticks);

/* The world rank, or SEGMENT_PEER_OTHER. `kind` is GROUP_REMOTE for any communicator. */
HOT uint32_t group_cache_member(struct group_cache *cache, uint16_t slot, enum group_kind kind,
                                int rank, uint64_t since_ticks)
{
    const struct group *group = &groups[slot];
    if (LOAD_RELAXED(group->handle) == library.comm_world && rank >= 0)
        return (uint32_t)rank;
    struct cached_member *member =
        &cache->members[handle_near_hash(group->id + (uint32_t)rank, GROUP_CACHE_BITS)];
    return UNLIKELY(!group->id || member->id != group->id || member->rank != rank)
               ? group_cache_learn_member(member, group, kind, rank, since_ticks)
               : member->peer;
}
