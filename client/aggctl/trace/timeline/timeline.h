/* timeline.h - the data of the page's timeline of calls. */
#pragma once

#include "client/aggctl/source/source.h"

/* Adds `trace_timeline` to the answer for a page, for the ranks that it has. A run without a trace
 * gets nothing, and one whose trace cannot be had gets a note. */
int timeline_add(struct source *source, json_t *report, struct error *err);
