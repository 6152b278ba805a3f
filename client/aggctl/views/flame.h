/* flame.h - the mean rank's time as a tree of functions, for the page's flame graphs. */
#pragma once

#include <jansson.h>

/* From the report's named paths. A node has `time_s`, and where they apply `wait_s`, `extra_s` (of
 * the slowest rank), `is_mpi`, and `callees` by name. NULL when out of memory. */
json_t *flame_tree(const json_t *report);
