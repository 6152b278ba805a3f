/* instant.h - the instants at which all ranks of a run note what they are doing, and the words of
 * those notes. docs/reference/methods.md has the method.
 *
 * Time is cut into cells, each with one instant, whose id is the cell's number. Two cells make one
 * of the next level, which takes the instant of either by lot. So the instants of a level are
 * evenly spread, fall in step with no loop, and are among those of every lower level. */
#pragma once

#include "common/hash.h"

#include <stdbool.h>

enum {
    INSTANT_CELL_BITS = 17, /* of nanoseconds */
    INSTANT_LEVELS = 40,
    INSTANT_STEPS = 4, /* of rarity in a level: each leaves out an eighth of the level's instants */
    INSTANT_RARITY_LIMIT = (INSTANT_LEVELS + 1) * INSTANT_STEPS,
};

static inline uint64_t instant_lot(uint64_t cell, uint32_t level)
{
    return hash_mix_word(hash_mix_word(level, cell), cell);
}

static inline uint64_t instant_time_ns(uint64_t id)
{
    return id << INSTANT_CELL_BITS | instant_lot(id, 0) >> (64 - INSTANT_CELL_BITS);
}

/* A rank keeps the instants whose rarity is at least its threshold. */
static inline uint32_t instant_rarity(uint64_t id)
{
    uint32_t level = 0;
    while (level < INSTANT_LEVELS &&
           instant_lot(id >> (level + 1), level + 1) % 2 == (id >> level) % 2)
        level++;
    return level * INSTANT_STEPS + (uint32_t)(instant_lot(id, 0) % INSTANT_STEPS);
}

/* The first at or after `ns`. The threshold is under INSTANT_RARITY_LIMIT. */
static inline uint64_t instant_next(uint64_t ns, uint32_t threshold)
{
    const uint32_t top = threshold / INSTANT_STEPS;
    for (uint64_t cell = ns >> INSTANT_CELL_BITS >> top;; cell++) {
        uint64_t id = cell;
        for (uint32_t level = top; level > 0; level--)
            id = 2 * id + instant_lot(id, level) % 2;
        if (instant_time_ns(id) >= ns && instant_rarity(id) >= threshold)
            return id;
    }
}

enum { INSTANTS_MOST = 1536, INSTANT_ENTRIES_MOST = 6144 };
enum { INSTANT_PEERS_MOST = 64, INSTANT_GROUPS_MOST = 16 }; /* of one instant */

/* How much a rank keeps. A summary reads that of all ranks, so large worlds keep little. */
struct instant_room {
    uint32_t instants;
    uint32_t entries; /* peers and groups together */
};

static inline struct instant_room instant_room_of(uint32_t world_size)
{
    return world_size <= 8       ? (struct instant_room){INSTANTS_MOST, INSTANT_ENTRIES_MOST}
           : world_size <= 64    ? (struct instant_room){384, 2048}
           : world_size <= 1024  ? (struct instant_room){192, 1536}
           : world_size <= 16384 ? (struct instant_room){96, 1024}
                                 : (struct instant_room){16, 96};
}

/* A rank counts its messages with each peer in a few lanes, which the communicator and the tag
 * choose. A word has a byte for each lane, the first in its lowest. */
enum { INSTANT_LANES = 8 };

/* `group` is the lower half of the communicator's id. */
static inline __attribute__((always_inline)) uint32_t instant_lane(uint32_t group, int32_t tag)
{
    return (group + (uint32_t)tag) * UINT32_C(0x9e3779b1) / (UINT32_MAX / INSTANT_LANES + 1);
}

/* Only so many of a detail's regions have instants. */
enum { INSTANT_REGIONS = 64 };

/* Of the spans around an instant, which stop at UINT32_MAX. */
enum { INSTANT_UNIT_NS = 64 };

/* Of the rank at an instant. Stored: append only. */
enum instant_flag {
    INSTANT_IN_MPI = 1,
    INSTANT_AS_NEXT = 2,  /* it shares the peers and groups of the next row */
    INSTANT_PARTIAL = 4,  /* its call may also need ranks that are not listed */
    INSTANT_IN_FILE = 8,  /* its call reads or writes a file, or waits for a request that does */
    INSTANT_STOPPED = 16, /* the agent saw it stopped, which counts as outside MPI */
    INSTANT_FLAG_LIMIT = 32,
};

/* Of a peer. The lanes in which the call needs a message are in the two lowest bytes. */
enum instant_peer_flag {
    PEER_RECEIVE_LANES_SHIFT = 0,
    PEER_SEND_LANES_SHIFT = 8,
    PEER_LANES = (1 << 16) - 1,
    PEER_LARGE_RECEIVE = 1 << 16, /* the call needs the peer in MPI until that data has moved */
    PEER_LARGE_SEND = 1 << 17,
    PEER_LARGE_ONES = PEER_LARGE_RECEIVE | PEER_LARGE_SEND,
    PEER_TARGET = 1 << 18,     /* the call may need the peer in MPI, with nothing to post */
    PEER_NEIGHBOUR = 1 << 19,  /* a source of the call's neighbourhood collective */
    PEER_UNFINISHED = 1 << 20, /* the rank has a large request with the peer under way */
    PEER_LOCKED = 1 << 21,     /* the rank holds an exclusive lock on the peer's window */
    PEER_UNCOUNTED = 1 << 22,  /* the counts lack messages, or have too many */
    PEER_OPEN = 1 << 23,       /* the rank has a request of any size with the peer under way */
    /* The highest byte: at most so many of the receives that it has counted are still open. */
    PEER_BACKLOG_SHIFT = 24,
};

/* Whom a member of a collective needs before it can return. Stored: append only. */
enum collective_need {
    COLLECTIVE_UNNEEDED, /* the call is not in it */
    COLLECTIVE_NEEDS_SOME,
    COLLECTIVE_NEEDS_ROOT,
    COLLECTIVE_NEEDS_ALL,
    COLLECTIVE_NEEDS_NEIGHBOURS,
    COLLECTIVE_NEED_LIMIT,
};
