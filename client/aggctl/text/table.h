/* table.h - rows of JSON as a table of text. */
#pragma once

#include "client/aggctl/text/field.h"
#include "client/aggctl/text/style.h"

#include <stdbool.h>
#include <stdio.h>

enum { TABLE_MAX_COLUMNS = 32, TABLE_DEFAULT_ROWS = 50 };

struct table {
    const struct column *columns;
    const json_t *rows; /* an array of objects */
    uint64_t limit;     /* of rows; 0 for none */
    bool spread;        /* a cut table has evenly spaced rows, not the first ones */
};

/* Aligned, and no wider than PROSE_COLUMNS. On a terminal, room that is left over goes to a bar
 * beside the first percentage. Returns how many rows it printed. */
size_t table_print(FILE *out, const struct table *table);
size_t table_print_as(FILE *out, const struct table *table, const struct style *style);

/* The line under a table that was cut; nothing if it was not. */
void table_print_remainder(FILE *out, uint64_t printed, uint64_t total);

/* The line under a table that had no room for all its columns; nothing if it had. */
void table_print_dropped(FILE *out, const struct table *table, const struct style *style);

/* A new array of the rows, heaviest first and else in their order; NULL if out of memory. */
json_t *table_sort_rows(const json_t *rows, double (*weight_of)(const json_t *row));

/* The same by a key: the largest figure first, texts in ascending order, and unknown values last.
 */
json_t *table_sort_by_key(const json_t *rows, const char *key);
