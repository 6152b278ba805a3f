/* instant_tables.h - a detail's four tables of instants, from rows as a hook writes them. */
#pragma once

#include "proto/codec.h"
#include "proto/segment_instants.h"

/* Zeroes make an empty one. */
struct instant_tables {
    Wire__InstantRanks ranks;
    Wire__Instants rows;
    Wire__InstantPeers peers;
    Wire__InstantGroups groups;
    size_t rank_count, row_count, peer_count, group_count;
    uint64_t id, age_us; /* of the last row */
};

bool instant_tables_allocate(struct instant_tables *tables, size_t most_ranks);
void instant_tables_free(struct instant_tables *tables);

/* Adds the next member. Its ticks are the part's age in nanoseconds, and a row's site is a word
 * with only a function and an offset. */
void instant_tables_add(struct instant_tables *tables, const struct segment_instants *own);

/* Gives the detail all that has been added. That lasts until the next is. */
void instant_tables_finish(struct instant_tables *tables, Wire__Detail *detail);
