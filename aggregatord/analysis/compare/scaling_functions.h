/* scaling_functions.h - the functions whose time does not fall in proportion to the ranks. */
#pragma once

#include "aggregatord/analysis/compare/side.h"

enum { SCALING_MOST_FUNCTIONS = 100 };

/* An MPI function's time is the mean rank's. A hotspot's is that of the slowest sampled rank's main
 * thread, since the mean time of code that one rank runs alone scales perfectly. */
struct scaling_function {
    const char *name, *kind; /* they belong to the larger run's report */
    double base_s, time_s;
    double lost_s; /* over what perfect scaling would leave of `base_s` */
};

struct scaling_functions {
    size_t count;
    struct scaling_function rows[SCALING_MOST_FUNCTIONS]; /* the largest loss first */
};

struct scaling_functions scaling_functions_of(const struct side *smaller,
                                              const struct side *larger);
