/* groups.h - what all members of a communicator or window know alike, in a slot that never moves.
 * Slots are taken in turn, so one keeps its id long after the handle has been freed. */
#pragma once

#include "client/hook/mpi/abi.h"
#include "client/preload/compiler.h"

enum { GROUPS_SLOTS = 16 * 1024 };

struct group {
    uint64_t id;     /* 0 if it has none */
    mpi_word handle; /* 0 once it has been freed */
    uint32_t members;
    /* So far. MPI has its members, and their threads, make them in one order. */
    uint32_t collectives;
    uint32_t starts; /* of persistent ones, which have no such order */
    /* These two are of the main thread. */
    uint32_t synchronisations; /* see instants_note_synchronisation */
    uint32_t open_requests;
};

/* Slot 0 stands for any that is unknown. */
extern INTERNAL struct group groups[GROUPS_SLOTS];

/* One thread at a time, and with fewer than GROUPS_SLOTS in use. */
uint16_t groups_add(mpi_word handle, uint64_t id, uint32_t members);
void groups_remove(uint16_t group);

HOT uint32_t groups_collectives_begun(uint16_t group)
{
    return LOAD_RELAXED(groups[group].collectives) + LOAD_RELAXED(groups[group].starts);
}

HOT void groups_count_start(uint16_t group)
{
    STORE_RELAXED(groups[group].starts, LOAD_RELAXED(groups[group].starts) + 1);
}

HOT void groups_count_collective(uint16_t group)
{
    STORE_RELAXED(groups[group].collectives, LOAD_RELAXED(groups[group].collectives) + 1);
}
