/* instant_rows.h - the writer of the rank's table of instants. When the table is full its threshold
 * rises, and the instants below that go. */
#pragma once

#include "proto/segment_instants.h"

#include <stddef.h>

struct instant_rows {
    struct segment_instants *table;
    struct instant_room room;
    struct instant_room backed;
    uint32_t open; /* rows after the used ones, which have no entries yet */
};

/* Adds an open row, unless it is too common by then. False if no more can ever be added. */
bool instant_rows_add(struct instant_rows *writer, struct segment_instant row);

static inline struct segment_instant *instant_rows_open(const struct instant_rows *writer)
{
    return &writer->table->rows[writer->table->head.rows_used];
}

/* Gives the open rows these entries, and shows them to the agent. False as above. */
bool instant_rows_close(struct instant_rows *writer, const union segment_instant_entry *entries,
                        uint8_t peers, uint8_t groups);
