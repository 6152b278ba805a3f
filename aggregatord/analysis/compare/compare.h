/* compare.h - the document of docs/using/compare.md, from reports of /v1/query. */
#pragma once

#include "common/error.h"

#include <jansson.h>
#include <stdbool.h>

/* The views that a report should have. A section that it lacks counts as not measured. */
#define COMPARE_VIEWS "summary,nodes"

enum { COMPARE_MOST_SIDES = 26 }; /* a letter each */

/* Whether the comparison has a use for this report's `paths`, with their frames named. */
bool compare_uses_paths(const json_t *reports, size_t index);

/* `reports` is an array of two or more; the others are set against the first.
 * Returns a new reference. */
json_t *compare_build(const json_t *reports, struct error *err);
