/* timeline.h - the data of the page's timeline of calls. */
#pragma once

#include "client/aggctl/source/run_choice.h"

/* Adds `trace_timeline` to the answer for a page, for the chosen ranks. A run without a trace, or
 * a region, gets nothing, and one whose trace cannot be had gets a note. */
int timeline_add(const struct run_choice *wanted, struct source *source, json_t *report,
                 struct error *err);
