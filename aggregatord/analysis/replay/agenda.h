/* agenda.h - what is due next: a heap of entries that are members of other structs. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NEVER_NS INT64_MAX

struct agenda_entry {
    uint32_t place; /* in its agenda, from 1; 0 if it is in none */
};

struct agenda {
    struct agenda_row {
        int64_t ns;
        struct agenda_entry *entry;
    } * rows; /* from 1, with room for every entry */
    uint32_t count;
};

#define AGENDA_OWNER(entry, type, member) ((type *)((char *)(entry)-offsetof(type, member)))

static inline int64_t agenda_next_ns(const struct agenda *agenda)
{
    return agenda->count ? agenda->rows[1].ns : NEVER_NS;
}

/* NOLINTBEGIN(clang-analyzer-core.NullDereference): every row up to `count` has an entry. */

/* Adds the entry, or moves it. */
static inline void agenda_set(struct agenda *agenda, struct agenda_entry *entry, int64_t ns)
{
    struct agenda_row *rows = agenda->rows;
    uint32_t at = entry->place ? entry->place : ++agenda->count;
    for (; at > 1 && ns < rows[at / 2].ns; at /= 2) {
        rows[at] = rows[at / 2];
        rows[at].entry->place = at;
    }
    for (uint32_t child; (child = 2 * at) <= agenda->count; at = child) {
        child += child < agenda->count && rows[child + 1].ns < rows[child].ns;
        if (rows[child].ns >= ns)
            break;
        rows[at] = rows[child];
        rows[at].entry->place = at;
    }
    rows[at] = (struct agenda_row){ns, entry};
    entry->place = at;
}

static inline void agenda_remove(struct agenda *agenda, struct agenda_entry *entry)
{
    if (!entry->place)
        return;
    const struct agenda_row last = agenda->rows[agenda->count--];
    if (last.entry != entry) {
        last.entry->place = entry->place;
        agenda_set(agenda, last.entry, last.ns);
    }
    entry->place = 0;
}

/* NOLINTEND(clang-analyzer-core.NullDereference) */
