/* view_table.h - a view's table as text: its top rows, how many were left out, their extremes, and
 * its notes. */
#pragma once

#include "aggregatord/analysis/views/view.h"

#include <stdio.h>

/* A new reference; NULL if out of memory. */
json_t *view_table_rows(const struct view_table *table, json_t *report);

/* Without the table's parts. `limit` is of rows, or 0 for all. Returns -1 if out of memory. */
int view_table_print(FILE *out, const struct view_table *table, json_t *report, uint64_t limit);
