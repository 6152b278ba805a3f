#include "aggregatord/analysis/replay/lookup.h"

#include <stdlib.h>

enum { FIRST_SLOTS = 16 };

static bool grow(struct lookup_table *table)
{
    struct lookup_table larger = {.slot_count = table->slots ? 2 * table->slot_count : FIRST_SLOTS,
                                  .count = table->count};
    larger.slots = calloc(larger.slot_count, sizeof *larger.slots);
    if (!larger.slots)
        return false;
    for (size_t i = 0; table->slots && i < table->slot_count; i++)
        if (table->slots[i].value)
            *lookup_slot_of(&larger, table->slots[i].key) = table->slots[i];
    free(table->slots);
    *table = larger;
    return true;
}

bool lookup_put(struct lookup_table *table, struct lookup_key key, void *value)
{
    if (table->count >= table->slot_count / 8 * 5 && !grow(table))
        return false;
    struct lookup_slot *slot = lookup_slot_of(table, key);
    table->count += !slot->value;
    *slot = (struct lookup_slot){key, value};
    return true;
}

void *lookup_make(struct lookup_table *table, struct lookup_key key, size_t bytes)
{
    void *value = lookup_find(table, key);
    if (value)
        return value;
    value = calloc(1, bytes);
    if (value && lookup_put(table, key, value))
        return value;
    free(value);
    return NULL;
}

void *lookup_take(struct lookup_table *table, struct lookup_key key)
{
    struct lookup_slot *slot = table->count ? lookup_slot_of(table, key) : NULL;
    void *value = slot ? slot->value : NULL;
    if (!value)
        return NULL;
    const size_t mask = table->slot_count - 1;
    size_t hole = (size_t)(slot - table->slots);
    for (size_t at = (hole + 1) & mask; table->slots[at].value; at = (at + 1) & mask)
        if (((at - lookup_home(table, table->slots[at].key)) & mask) >= ((at - hole) & mask)) {
            table->slots[hole] = table->slots[at];
            hole = at;
        }
    table->slots[hole].value = NULL;
    table->count--;
    return value;
}

void lookup_clear(struct lookup_table *table, void (*release)(void *value))
{
    for (size_t i = 0; release && i < table->slot_count; i++)
        if (table->slots[i].value)
            release(table->slots[i].value);
    free(table->slots);
    *table = (struct lookup_table){0};
}
