/* compare.h - the document of docs/using/compare.md, from reports of /v1/query. */
#pragma once

#include "common/error.h"

#include <jansson.h>

/* The views that a report should have. A section that it lacks counts as not measured. */
#define COMPARE_VIEWS "summary,nodes"

enum { COMPARE_MOST_SIDES = 26 }; /* a letter each */

/* `reports` is an array of two or more; the others are set against the first.
 * Returns a new reference. */
json_t *compare_build(const json_t *reports, struct error *err);
