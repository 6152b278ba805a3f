#include "client/hook/base/handle_map.h"

#include "client/hook/base/heap.h"

#include <string.h>

enum { FIRST_BITS = 7 };

static size_t slot_count(const struct handle_map *map)
{
    return map->slots ? (size_t)map->mask + 1 : 0;
}

void handle_map_free(struct handle_map *map)
{
    heap_free(map->slots, slot_count(map) * sizeof *map->slots);
}

static COLD int grow(struct handle_map *map)
{
    struct handle_map larger = *map;
    larger.shift = map->slots ? map->shift - 1 : 64 - FIRST_BITS;
    larger.mask = (uint32_t)(UINT64_MAX >> larger.shift);
    larger.slots = heap_alloc(((size_t)larger.mask + 1) * sizeof *larger.slots);
    if (!larger.slots)
        return -1;
    for (size_t i = 0; i < slot_count(map); i++) {
        if (map->slots[i].key)
            memcpy(handle_map_probe(&larger, map->slots[i].key), &map->slots[i],
                   sizeof *map->slots);
    }
    const uint32_t room = (uint32_t)slot_count(&larger) / 2;
    handle_map_free(map);
    map->slots = larger.slots;
    map->mask = larger.mask;
    map->shift = larger.shift;
    map->room = room < map->limit ? room : map->limit;
    return 0;
}

COLD void *handle_map_put_when_full(struct handle_map *map, uintptr_t key)
{
    void *value = handle_map_find(map, key);
    return value || map->used >= map->limit || grow(map) < 0 ? value : handle_map_put(map, key);
}
