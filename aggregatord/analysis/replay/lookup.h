/* lookup.h - a hash table from keys of three words to pointers, from which rows can be removed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct lookup_key {
    uint64_t words[3];
};

#define LOOKUP_KEY(...) ((struct lookup_key){{__VA_ARGS__}})

/* Zeroes make an empty one. */
struct lookup_table {
    struct lookup_slot {
        struct lookup_key key;
        void *value; /* NULL in a free slot */
    } * slots;
    size_t slot_count;
    size_t count;
};

void *lookup_find(const struct lookup_table *table, struct lookup_key key);

/* Adds or replaces. False when out of memory. */
bool lookup_put(struct lookup_table *table, struct lookup_key key, void *value);

/* Finds, or else adds so many zeroed bytes from malloc. NULL when out of memory. */
void *lookup_make(struct lookup_table *table, struct lookup_key key, size_t bytes);

/* Returns what it removed, or NULL. */
void *lookup_take(struct lookup_table *table, struct lookup_key key);

/* `release` may be NULL. */
void lookup_clear(struct lookup_table *table, void (*release)(void *value));
