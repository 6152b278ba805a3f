/* counters.h - a detail's table of the kernel's counters. */
#pragma once

#include "agentd/record/record.h"

/* Returns -1 when out of memory. What it made must be freed even then. */
int record_counters_fill(Wire__Detail *detail, const struct record_source *source);
void record_counters_free(Wire__Detail *detail);
