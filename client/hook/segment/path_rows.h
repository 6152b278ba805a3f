/* path_rows.h - the writer of the rank's tree of call paths. Rows count from 1; 0 is "no room". */
#pragma once

#include "client/hook/base/handle_map.h"
#include "proto/segment_paths.h"

/* Zeroes with a table make an empty one. */
struct path_rows {
    struct segment_paths *table;
    uint16_t first_outermost;
    struct handle_map routines; /* by the hash of their texts */
};

/* The places go from the innermost outwards. Returns the row of the innermost.
 * The table grows to no more than `most_rows`. */
uint16_t path_rows_add(struct path_rows *writer, const struct path_place *places, size_t count,
                       uint32_t most_rows);

uint16_t path_rows_add_routine(struct path_rows *writer, const struct segment_routine *routine);
