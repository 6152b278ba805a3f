/* datatypes.h - the sizes of datatypes, remembered.
 * An entry is one word, the handle above the size, so threads share the cache with no lock. A type
 * too large to fit is asked about each time, which costs nothing beside moving it. */
#pragma once

#include "client/hook/base/handle_map.h"
#include "client/hook/mpi/library.h"

enum { DATATYPES_CACHE_BITS = 9, DATATYPES_SIZE_BITS = 16 };

extern INTERNAL uint64_t datatypes_cache[1 << DATATYPES_CACHE_BITS];

uint64_t datatypes_learn(mpi_word type, uint64_t since_ticks);

/* The handle may come to mean another type. */
void datatypes_forget(mpi_word type);
void datatypes_forget_all(void);

/* With no elements, the type need not be valid. One freed since the call began has no bytes. */
HOT uint64_t datatypes_bytes(int64_t count, mpi_word argument, uint64_t since_ticks)
{
    mpi_word type = library_handle(argument);
    uint64_t entry = LOAD_RELAXED(datatypes_cache[handle_near_hash(type, DATATYPES_CACHE_BITS)]);
    uint64_t size = entry & ((1 << DATATYPES_SIZE_BITS) - 1);
    if (count <= 0)
        return 0;
    if (UNLIKELY(entry >> DATATYPES_SIZE_BITS != type))
        size = datatypes_learn(type, since_ticks);
    return (uint64_t)count * size;
}
