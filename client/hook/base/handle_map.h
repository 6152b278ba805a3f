/* handle_map.h - a bounded hash map from a nonzero word to a small value.
 * It starts empty and doubles, so that a usual rank touches a page or two. A value's address holds
 * until the next put or remove. */
#pragma once

#include "client/preload/compiler.h"

#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum { HANDLE_MAP_VALUE_BYTES = 24 };

struct handle_slot {
    uintptr_t key; /* 0 in a free slot */
    unsigned char value[HANDLE_MAP_VALUE_BYTES];
};

/* Zeroes with a limit make an empty map. */
struct handle_map {
    struct handle_slot *slots;
    uint32_t used;  /* stored atomically, for readers without the map's lock */
    uint32_t mask;  /* one less than the slots, of which at most half are used */
    uint32_t shift; /* that takes a hash down to the mask */
    uint32_t limit; /* of entries */
    uint32_t room;  /* for entries, as it is now */
};

HOT size_t handle_hash(uintptr_t key, uint32_t bits)
{
    return key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits);
}

HOT size_t handle_map_home(const struct handle_map *map, uintptr_t key)
{
    return handle_hash(key, 64 - map->shift);
}

/* For words that differ in their lower half. Its multiplier is part of an instruction. */
HOT size_t handle_near_hash(uintptr_t key, uint32_t bits)
{
    return (uint32_t)key * 0x9e3779b1U >> (32 - bits);
}

HOT struct handle_slot *handle_map_after(const struct handle_map *map,
                                         const struct handle_slot *slot)
{
    return &map->slots[(size_t)(slot + 1 - map->slots) & map->mask];
}

/* The key's slot, or the free one where it would go. */
HOT struct handle_slot *handle_map_probe(const struct handle_map *map, uintptr_t key)
{
    struct handle_slot *slot = &map->slots[handle_map_home(map, key)];
    while (slot->key != key && UNLIKELY(slot->key))
        slot = handle_map_after(map, slot);
    return slot;
}

HOT void *handle_map_find(const struct handle_map *map, uintptr_t key)
{
    if (!map->used)
        return NULL;
    struct handle_slot *slot = handle_map_probe(map, key);
    return slot->key ? slot->value : NULL;
}

/* Leaves it unusable. */
void handle_map_free(struct handle_map *map);

void *handle_map_put_when_full(struct handle_map *map, uintptr_t key);

/* The key's value, which is undefined if the key is new. NULL at the limit or without memory. */
HOT void *handle_map_put(struct handle_map *map, uintptr_t key)
{
    if (UNLIKELY(map->used >= map->room))
        return handle_map_put_when_full(map, key);
    struct handle_slot *slot = handle_map_probe(map, key);
    STORE_RELAXED(map->used, map->used + !slot->key);
    slot->key = key;
    return slot->value;
}

/* `value` is what find or put returned. Later entries move back into the gap, so that no search
 * ends at it too early. */
HOT void handle_map_remove(struct handle_map *map, void *value)
{
    struct handle_slot *slots = map->slots;
    size_t gap = (size_t)((char *)value - (char *)slots) / sizeof *slots;
    for (size_t next = (gap + 1) & map->mask; UNLIKELY(slots[next].key);
         next = (next + 1) & map->mask) {
        const size_t home = handle_map_home(map, slots[next].key);
        if (((next - home) & map->mask) >= ((next - gap) & map->mask)) {
            memcpy(&slots[gap], &slots[next], sizeof *slots);
            gap = next;
        }
    }
    slots[gap].key = 0;
    STORE_RELAXED(map->used, map->used - 1);
}
