/* code_map.h - which file was at an address of a rank, and when. Zeroes make an empty one. */
#pragma once

#include "agentd/segment/segment_names.h"

enum { CODE_MAP_MODULES = 2 * SAMPLING_MAPPINGS, CODE_MAP_RANGES = 2 * CODE_MAP_MODULES };

struct code_map {
    struct module_name *modules;
    uint32_t module_count;
    struct code_range *ranges;
    uint32_t range_count;
    uint32_t *by_start; /* the ranges' rows */
    size_t bytes;       /* that it takes */
};

/* All zeros if unknown. */
struct code_place {
    uint32_t module; /* counted from 1 */
    uint64_t offset; /* in its file */
};

/* If there is no room for the mapping, its addresses become unknown. */
void code_map_add(struct code_map *map, const struct segment_mapping *mapping, bool knows_build_id,
                  uint64_t at_ns);

struct code_place code_map_find(const struct code_map *map, uint64_t address, uint64_t at_ns);

/* Whether the address is in the mapping, of any time, that starts nearest below it. */
bool code_map_holds(const struct code_map *map, uint64_t address);

void code_map_clear(struct code_map *map);
