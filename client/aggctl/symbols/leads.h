/* leads.h - each site's time by the frames that lead its call paths: `leads` of `sites[]`. */
#pragma once

#include <jansson.h>

/* Paths with the same lines are summed, also those of different sites. So before `path` is added to
 * `sum`, which may be itself, this keeps its site's part there. Both return -1 if out of memory. */
int leads_keep_part(json_t *sum, const json_t *path);

/* Once the paths have their places: moves those parts to the report's sites. */
int leads_add_to_sites(json_t *report);
