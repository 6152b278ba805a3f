/* scaling_tables.h - `scaling` and `scaling_functions` of a comparison. */
#pragma once

#include "aggregatord/analysis/compare/side.h"

/* An object with both keys, an empty one if the runs are of one size, or NULL if memory ran out. */
json_t *scaling_tables(const struct side *sides, size_t side_count);
