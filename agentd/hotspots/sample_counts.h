/* sample_counts.h - a rank's samples by place. Zeroes make an empty one. */
#pragma once

#include "agentd/hotspots/code_map.h"
#include "common/key_index.h"

struct sample_count {
    struct code_place place; /* with offset 0, all of the module that has no row of its own */
    uint64_t main;
    uint64_t others;
};

struct sample_counts {
    struct key_index keys;
    struct sample_count *rows; /* one for each key */
};

/* False when out of memory. */
bool sample_counts_add(struct sample_counts *counts, struct code_place place, bool is_main);

/* A new array, in order of place: the `most` largest rows, the rest summed in as many modules, and
 * what is then left under no module. NULL when out of memory. */
struct sample_count *sample_counts_largest(const struct sample_counts *counts, size_t most,
                                           size_t *count);

size_t sample_counts_bytes(const struct sample_counts *counts);
void sample_counts_clear(struct sample_counts *counts);
