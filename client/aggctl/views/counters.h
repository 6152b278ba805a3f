/* counters.h - the view of counters, whose text is several tables. */
#pragma once

#include "client/aggctl/text/table.h"

extern const struct column counter_columns[];
extern const struct column node_counter_columns[];

/* These return -1 if out of memory. The first ends with the second. */
int counters_print(FILE *out, json_t *report, uint64_t limit);
int counters_print_nodes(FILE *out, json_t *report, uint64_t limit);
