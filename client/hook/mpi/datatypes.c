#include "client/hook/mpi/datatypes.h"

#include "client/hook/mpi/free_guard.h"

uint64_t datatypes_cache[1 << DATATYPES_CACHE_BITS];

static void store(mpi_word type, uint64_t entry)
{
    STORE_RELAXED(datatypes_cache[handle_near_hash(type, DATATYPES_CACHE_BITS)], entry);
}

uint64_t datatypes_learn(mpi_word type, uint64_t since_ticks)
{
    if (!free_guard_hold(type, since_ticks))
        return 0;
    uint64_t size = library_type_bytes(type);
    if (size >> DATATYPES_SIZE_BITS == 0 && type >> (64 - DATATYPES_SIZE_BITS) == 0)
        store(type, type << DATATYPES_SIZE_BITS | size);
    free_guard_release(type);
    return size;
}

void datatypes_forget(mpi_word type)
{
    store(type, 0);
}

void datatypes_forget_all(void)
{
    for (size_t i = 0; i < 1 << DATATYPES_CACHE_BITS; i++)
        STORE_RELAXED(datatypes_cache[i], 0);
}
