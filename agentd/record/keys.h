/* keys.h - a detail's modules, sites, sizes and communicators, which its ranks share. */
#pragma once

#include "agentd/record/tables.h"

enum axis {
    AXIS_SITE,
    AXIS_SIZE,
    AXIS_COMMUNICATOR,
    AXES,
};

/* Where a cell counts. */
struct cell_keys {
    uint32_t rows[AXES];
    uint32_t unsized_row; /* of a late cell: the size whose calls and time it takes over */
};

/* Fills in the four tables, and `keys` for each cell of each rank in turn. A key wants a row for
 * each rank and region that has it. Past `most_rows` of those, the cheapest keys give way to their
 * function's or class's key for the rest, in all ranks alike. Returns how many rows were wanted. */
size_t record_keys_fill(struct record_draft *draft, struct cell_keys *keys, size_t most_rows);
