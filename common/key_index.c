#include "common/key_index.h"

#include "common/clock.h"
#include "proto/ids.h"

#include <stdlib.h>

enum { FIRST_SLOTS = 512 };

static inline uint32_t *slot_of(const struct numbering *numbering, uint64_t first, uint64_t second)
{
    for (uint64_t at = digest_word(digest_word(numbering->seed, first), second);; at++) {
        uint32_t *slot = &numbering->slots[at & (numbering->slot_count - 1)];
        if (!*slot || (numbering->keys[*slot - 1].first == first &&
                       numbering->keys[*slot - 1].second == second))
            return slot;
    }
}

static int grow(struct numbering *numbering)
{
    const uint32_t slot_count = numbering->slots ? 2 * numbering->slot_count : FIRST_SLOTS;
    struct numbering_key *keys = reallocarray(numbering->keys, slot_count / 2, sizeof *keys);
    if (!keys)
        return -1;
    numbering->keys = keys;
    uint32_t *slots = calloc(slot_count, sizeof *slots);
    if (!slots)
        return -1;
    free(numbering->slots);
    numbering->slots = slots;
    numbering->slot_count = slot_count;
    /* A forger cannot choose keys that collide. */
    numbering->seed = clock_ns(CLOCK_MONOTONIC);
    for (uint32_t i = 0; i < numbering->count; i++)
        *slot_of(numbering, keys[i].first, keys[i].second) = i + 1;
    return 0;
}

uint32_t numbering_of(struct numbering *numbering, uint64_t first, uint64_t second)
{
    if (numbering->count == numbering->slot_count / 2 && grow(numbering) != 0)
        return NUMBERING_FAILED;
    uint32_t *slot = slot_of(numbering, first, second);
    if (!*slot) {
        numbering->keys[numbering->count] = (struct numbering_key){first, second};
        *slot = ++numbering->count;
    }
    return *slot - 1;
}

void numbering_clear(struct numbering *numbering)
{
    free(numbering->keys);
    free(numbering->slots);
    *numbering = (struct numbering){0};
}
