/* key_index.h - numbers keys of two words in the order in which they are first seen. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NUMBERING_FAILED UINT32_MAX

struct numbering_key {
    uint64_t first;
    uint64_t second;
};

/* Zeroes make an empty one. */
struct numbering {
    struct numbering_key *keys; /* by number */
    uint32_t count;
    uint32_t slot_count;
    uint32_t *slots; /* a number plus 1, or 0 */
    uint64_t seed;
};

/* NUMBERING_FAILED when out of memory. */
uint32_t numbering_of(struct numbering *numbering, uint64_t first, uint64_t second);

void numbering_clear(struct numbering *numbering);
