/* view_table.h - one view's rows as text: the top ones, how many were left out, and their extremes.
 */
#pragma once

#include "client/aggctl/text/table.h"

/* All but the caption may be left out. */
struct sheet {
    const char *caption;
    const struct column *columns; /* if they are not those of the CSV */
    int (*label)(json_t *row);    /* see labels.h */
    bool sampled;                 /* a cut table has evenly spaced rows */
    bool slowest_first;           /* a cut table has the rows with most compute time */
    const char *charted_key;      /* of the figure that a terminal gets a sparkline of */
    const char *left_out_key;     /* of the count of rows that the answer itself lacks */

    /* A second table: of each row's extremes, or else of the answer's member `spreads_key`. */
    const char *extremes_caption;
    const struct column *extremes;
    const char *spreads_key;
};

/* Returns -1 if out of memory. */
int sheet_print(FILE *out, const struct sheet *sheet, const struct table *table,
                const json_t *report);

/* The second table alone. */
int sheet_print_extremes(FILE *out, const struct sheet *sheet, struct table table,
                         const json_t *report);
