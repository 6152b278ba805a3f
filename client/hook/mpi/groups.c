#include "client/hook/mpi/groups.h"

struct group groups[GROUPS_SLOTS];

uint16_t groups_add(mpi_word handle, uint64_t id, uint32_t members)
{
    static uint16_t latest;
    do
        latest = (uint16_t)(latest % (GROUPS_SLOTS - 1) + 1);
    while (groups[latest].handle);
    groups[latest] = (struct group){.id = id, .handle = handle, .members = members};
    return latest;
}

void groups_remove(uint16_t group)
{
    STORE_RELAXED(groups[group].handle, 0);
}
