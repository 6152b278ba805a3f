#include "agentd/hotspots/code_map.h"

#include "common/array.h"
#include "common/bisect.h"

#include <stdlib.h>
#include <string.h>

_Static_assert((int)SAMPLING_BUILD_ID_BYTES == SEGMENT_BUILD_ID_BYTES, "module_name_of takes both");

struct code_range {
    uint64_t start;
    uint64_t bytes;
    uint64_t file_offset;
    uint64_t at_ns;
    uint32_t module;
};

/* 0 if there is no room. */
static uint32_t module_of(struct code_map *map, const struct segment_mapping *mapping,
                          bool knows_build_id)
{
    char path[sizeof mapping->path + 1] = "";
    memcpy(path, mapping->path, sizeof mapping->path);
    const struct module_name module =
        module_name_of(path, mapping->build_id, mapping->build_id_bytes, knows_build_id);
    uint32_t row = 0;
    while (row < map->module_count && map->modules[row].digest != module.digest)
        row++;
    if (row == map->module_count && row < CODE_MAP_MODULES && module.path &&
        ARRAY_RESERVE(map->modules, row, 1)) {
        map->bytes += sizeof module + strlen(module.path);
        map->modules[map->module_count++] = module;
    } else {
        free(module.path);
    }
    return row < map->module_count ? row + 1 : 0;
}

static bool overlap(const struct code_range *a, const struct code_range *b)
{
    return a->start - b->start < b->bytes || b->start - a->start < a->bytes;
}

/* Mappings repeat: several rings report each, and a library may be loaded again and again. */
static bool is_in_force(const struct code_map *map, const struct code_range *range)
{
    const struct code_range *latest = NULL;
    for (uint32_t i = 0; i < map->range_count; i++) {
        const struct code_range *old = &map->ranges[i];
        if (overlap(old, range) && old->at_ns <= range->at_ns &&
            (!latest || old->at_ns >= latest->at_ns))
            latest = old;
    }
    return latest && latest->module == range->module && latest->start == range->start &&
           latest->bytes == range->bytes && latest->file_offset == range->file_offset;
}

static size_t starts_up_to(const struct code_map *map, uint64_t address)
{
    return BISECT(i, 0, map->range_count, map->ranges[map->by_start[i]].start <= address);
}

bool code_map_holds(const struct code_map *map, uint64_t address)
{
    const size_t after = starts_up_to(map, address);
    const struct code_range *range = after ? &map->ranges[map->by_start[after - 1]] : NULL;
    return range && address - range->start < range->bytes;
}

void code_map_add(struct code_map *map, const struct segment_mapping *mapping, bool knows_build_id,
                  uint64_t at_ns)
{
    const struct code_range range = {mapping->start, mapping->bytes, mapping->file_offset, at_ns,
                                     module_of(map, mapping, knows_build_id)};
    if (is_in_force(map, &range))
        return;
    if (map->range_count < CODE_MAP_RANGES && ARRAY_RESERVE(map->ranges, map->range_count, 1) &&
        ARRAY_RESERVE(map->by_start, map->range_count, 1)) {
        const size_t at = starts_up_to(map, range.start);
        memmove(&map->by_start[at + 1], &map->by_start[at],
                (map->range_count - at) * sizeof *map->by_start);
        map->by_start[at] = map->range_count;
        map->bytes += sizeof range + sizeof *map->by_start;
        map->ranges[map->range_count++] = range;
        return;
    }
    for (uint32_t i = 0; i < map->range_count; i++)
        if (overlap(&map->ranges[i], &range))
            map->ranges[i].module = 0;
}

struct code_place code_map_find(const struct code_map *map, uint64_t address, uint64_t at_ns)
{
    const struct code_range *latest = NULL;
    for (uint32_t i = 0; i < map->range_count; i++) {
        const struct code_range *range = &map->ranges[i];
        if (address - range->start < range->bytes && range->at_ns <= at_ns &&
            (!latest || range->at_ns >= latest->at_ns))
            latest = range;
    }
    if (!latest || !latest->module)
        return (struct code_place){0};
    return (struct code_place){latest->module, address - latest->start + latest->file_offset};
}

void code_map_clear(struct code_map *map)
{
    for (uint32_t i = 0; i < map->module_count; i++)
        free(map->modules[i].path);
    free(map->modules);
    free(map->ranges);
    free(map->by_start);
    *map = (struct code_map){0};
}
