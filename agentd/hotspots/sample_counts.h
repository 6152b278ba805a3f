/* sample_counts.h - a rank's samples by place. Zeroes make an empty one. */
#pragma once

#include "agentd/hotspots/code_map.h"
#include "common/key_index.h"

struct spot {
    struct code_place place; /* with offset 0, all of the module that has no row of its own */
    uint64_t main;
    uint64_t others;
};

struct spots {
    struct key_index keys;
    struct spot *rows; /* one for each key */
    uint32_t room;
};

/* False when out of memory. */
bool spots_add(struct spots *spots, struct code_place place, bool is_main);

/* A new array, in order of place: the `most` largest rows, and the rest summed by module.
 * NULL when out of memory. */
struct spot *spots_largest(const struct spots *spots, size_t most, size_t *count);

size_t spots_bytes(const struct spots *spots);
void spots_clear(struct spots *spots);
