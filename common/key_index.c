#include "common/key_index.h"

#include "common/clock.h"
#include "common/hash.h"

#include <stdlib.h>

enum { FIRST_SLOTS = 512 };

static inline uint32_t *slot_of(const struct key_index *key_index, uint64_t first, uint64_t second)
{
    for (uint64_t at = hash_mix_word(hash_mix_word(key_index->seed, first), second);; at++) {
        uint32_t *slot = &key_index->slots[at & (key_index->slot_count - 1)];
        if (!*slot || (key_index->keys[*slot - 1].first == first &&
                       key_index->keys[*slot - 1].second == second))
            return slot;
    }
}

static int grow(struct key_index *key_index)
{
    const uint32_t slot_count = key_index->slots ? 2 * key_index->slot_count : FIRST_SLOTS;
    struct key_index_key *keys = reallocarray(key_index->keys, slot_count / 2, sizeof *keys);
    if (!keys)
        return -1;
    key_index->keys = keys;
    uint32_t *slots = calloc(slot_count, sizeof *slots);
    if (!slots)
        return -1;
    free(key_index->slots);
    key_index->slots = slots;
    key_index->slot_count = slot_count;
    /* A forger cannot choose keys that collide. */
    key_index->seed = clock_ns(CLOCK_MONOTONIC);
    for (uint32_t i = 0; i < key_index->count; i++)
        *slot_of(key_index, keys[i].first, keys[i].second) = i + 1;
    return 0;
}

uint32_t key_index_of(struct key_index *key_index, uint64_t first, uint64_t second)
{
    if (key_index->count == key_index->slot_count / 2 && grow(key_index) != 0)
        return KEY_INDEX_FAILED;
    uint32_t *slot = slot_of(key_index, first, second);
    if (!*slot) {
        key_index->keys[key_index->count] = (struct key_index_key){first, second};
        *slot = ++key_index->count;
    }
    return *slot - 1;
}

void key_index_clear(struct key_index *key_index)
{
    free(key_index->keys);
    free(key_index->slots);
    *key_index = (struct key_index){0};
}
