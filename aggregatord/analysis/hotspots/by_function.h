/* by_function.h - time by function over ranks, from the samples of a report and the names of their
 * places. docs/using/hotspots.md has both forms. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* The members of a place in `hotspot_ranks[].places`. The caller appends the name, or null. */
enum { PLACE_MODULE, PLACE_OFFSET, PLACE_MAIN, PLACE_OTHERS, PLACE_FUNCTION };

/* Adds `hotspots`, `inclusive` and their notes, and removes the frames and the ranks' rows and
 * places. Their stacks are spelt out as in callers.h with `by_rank`, and else removed. A row of
 * code has its hottest place as `module_row` and `offset`. Returns -1 when out of memory. */
int hotspots_by_function(json_t *report, bool by_rank);
