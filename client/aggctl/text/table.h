/* table.h - one description of a table's columns gives its text and its CSV. */
#pragma once

#include "client/aggctl/text/field.h"
#include "client/aggctl/text/style.h"

#include <stdbool.h>
#include <stdio.h>

/* When a column is worth its room in text. CSV always has all of them. */
enum presence {
    SHOW_NEVER,
    SHOW_ALWAYS,
    SHOW_IF_KNOWN,           /* some row has a value */
    SHOW_IF_NONZERO,         /* some row has a positive one, or a yes */
    SHOW_IF_VARIED,          /* the rows differ */
    SHOW_IF_UNLIKE_PREVIOUS, /* in some row it differs from the column before it */
};

struct column {
    const char *key; /* NULL ends the table */
    const char *heading;
    enum unit unit;
    enum presence presence;
};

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
