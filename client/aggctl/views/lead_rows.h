/* lead_rows.h - the rows of a table in text, with each site's leads above it. */
#pragma once

#include "client/aggctl/text/table.h"

struct lead_rows {
    json_t *rows;    /* a new array, or NULL if out of memory */
    uint64_t limit;  /* the table's, with the leads of the rows within it */
    size_t left_out; /* minor leads, which only a table without a limit has */
};

struct lead_rows lead_rows_of(const struct table *table);
