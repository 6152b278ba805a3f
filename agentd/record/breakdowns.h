/* breakdowns.h - a detail's counts by site, size and communicator. */
#pragma once

#include "agentd/record/tables.h"

/* After the regions. Returns -1 when out of memory, and needs record_breakdowns_free even then. */
int record_breakdowns_fill(Wire__Detail *detail, const struct record_source *source,
                           struct tables_outcome *outcome);
void record_breakdowns_free(Wire__Detail *detail);
