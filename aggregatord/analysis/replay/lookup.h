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

/* The slots' address is the seed, so that a forger cannot choose keys that collide. */
static inline size_t lookup_home(const struct lookup_table *table, struct lookup_key key)
{
    uint64_t hash = (uintptr_t)table->slots;
    for (size_t i = 0; i < 3; i++) {
        hash = (hash ^ key.words[i]) * UINT64_C(0xd6e8feb86659fd93);
        hash ^= hash >> 32;
    }
    return hash & (table->slot_count - 1);
}

static inline struct lookup_slot *lookup_slot_of(const struct lookup_table *table,
                                                 struct lookup_key key)
{
    for (size_t at = lookup_home(table, key);; at = (at + 1) & (table->slot_count - 1)) {
        struct lookup_slot *slot = &table->slots[at];
        if (!slot->value ||
            (slot->key.words[0] == key.words[0] && slot->key.words[1] == key.words[1] &&
             slot->key.words[2] == key.words[2]))
            return slot;
    }
}

/* Inline, since a key that is passed in memory stalls the processor. */
static inline void *lookup_find(const struct lookup_table *table, struct lookup_key key)
{
    return table->count ? lookup_slot_of(table, key)->value : NULL;
}

/* Adds or replaces. False when out of memory. */
bool lookup_put(struct lookup_table *table, struct lookup_key key, void *value);

/* Finds, or else adds so many zeroed bytes from malloc. NULL when out of memory. */
void *lookup_make(struct lookup_table *table, struct lookup_key key, size_t bytes);

/* Returns what it removed, or NULL. */
void *lookup_take(struct lookup_table *table, struct lookup_key key);

/* `release` may be NULL. */
void lookup_clear(struct lookup_table *table, void (*release)(void *value));
