#include "agentd/hotspots/code_map.h"

#include "common/saturating.h"
#include "common/text.h"
#include "proto/ids.h"
#include "proto/limits.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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
    char raw[sizeof mapping->path + 1] = "", path[LIMIT_TEXT_BYTES];
    memcpy(raw, mapping->path, sizeof mapping->path);
    text_to_utf8(raw, path, sizeof path);
    struct module_name named = {.build_id = {knows_build_id ? '\0' : '?'}};
    for (size_t i = 0; i < min_u64(mapping->build_id_bytes, sizeof mapping->build_id); i++)
        snprintf(&named.build_id[2 * i], sizeof "ff", "%02x", mapping->build_id[i]);
    named.digest = id_mix_text(id_mix_text(0, path), named.build_id);
    for (uint32_t i = 0; i < map->module_count; i++)
        if (map->modules[i].digest == named.digest)
            return i + 1;
    struct module_name *modules =
        map->module_count < CODE_MAP_MODULES
            ? reallocarray(map->modules, map->module_count + 1, sizeof *modules)
            : NULL;
    if (!modules)
        return 0;
    map->modules = modules;
    if (!(named.path = strdup(path)))
        return 0;
    map->bytes += sizeof named + strlen(path);
    modules[map->module_count++] = named;
    return map->module_count;
}

static bool overlap(const struct code_range *a, const struct code_range *b)
{
    return a->start - b->start < b->bytes || b->start - a->start < a->bytes;
}

/* Several rings report one mapping, and a library may be loaded again and again. */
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

void code_map_add(struct code_map *map, const struct segment_mapping *mapping, bool knows_build_id,
                  uint64_t at_ns)
{
    const struct code_range range = {mapping->start, mapping->bytes, mapping->file_offset, at_ns,
                                     module_of(map, mapping, knows_build_id)};
    if (is_in_force(map, &range))
        return;
    struct code_range *ranges = map->range_count < CODE_MAP_RANGES
                                    ? reallocarray(map->ranges, map->range_count + 1, sizeof range)
                                    : NULL;
    if (ranges) {
        map->ranges = ranges;
        map->bytes += sizeof range;
        ranges[map->range_count++] = range;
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
    *map = (struct code_map){0};
}
