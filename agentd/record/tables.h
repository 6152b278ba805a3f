/* tables.h - the tables of a detail that may be cut to fit. */
#pragma once

#include "agentd/record/record.h"

struct tables_outcome {
    size_t longest_rows; /* see record_encode */
    const char *notice;  /* for the report, if the agent's own limits cut the tables; else NULL */
};

/* Returns -1 when out of memory. The detail needs record_tables_free even then. */
int record_tables_fill(Wire__Detail *detail, const struct record_source *source,
                       struct tables_outcome *outcome);
void record_tables_free(Wire__Detail *detail);
