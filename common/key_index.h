/* key_index.h - numbers keys of two words in the order in which they are first seen. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KEY_INDEX_FAILED UINT32_MAX

struct key_index_key {
    uint64_t first;
    uint64_t second;
};

/* Zeroes make an empty one. */
struct key_index {
    struct key_index_key *keys; /* by number */
    uint32_t count;
    uint32_t slot_count;
    uint32_t *slots; /* a number plus 1, or 0 */
    uint64_t seed;
};

/* KEY_INDEX_FAILED when out of memory. */
uint32_t key_index_of(struct key_index *key_index, uint64_t first, uint64_t second);

void key_index_clear(struct key_index *key_index);
