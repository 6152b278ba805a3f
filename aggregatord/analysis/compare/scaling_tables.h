/* scaling_tables.h - `scaling`, `scaling_functions` and `scaling_paths` of a comparison. */
#pragma once

#include "aggregatord/analysis/compare/side.h"

/* The runs whose functions and paths are set against each other. They may be the same. */
struct scaling_ends {
    const struct side *base, *largest;
};

struct scaling_ends scaling_ends_of(const struct side *sides, size_t side_count);

/* An object with those keys, an empty one if the runs are of one size, or NULL without memory. */
json_t *scaling_tables(const struct side *sides, size_t side_count);
