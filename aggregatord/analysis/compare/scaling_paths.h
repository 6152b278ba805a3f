/* scaling_paths.h - the MPI call paths whose time does not fall in proportion to the ranks. */
#pragma once

#include "aggregatord/analysis/compare/scaling_functions.h"

/* From the reports' `paths`, once aggctl has named them. Times are the mean rank's. Returns -1 if
 * out of memory. */
int scaling_paths_of(const struct side *smaller, const struct side *larger,
                     struct scaling_functions *paths);
