/* scaling_functions.h - the functions whose time does not fall in proportion to the ranks. */
#pragma once

#include "aggregatord/analysis/compare/side.h"

enum { SCALING_MOST_FUNCTIONS = 100 };

/* An MPI function's time is the mean rank's. A hotspot's is that of the slowest sampled rank's main
 * thread, since the mean time of code that one rank runs alone scales perfectly. */
struct scaling_function {
    const char *name, *kind; /* they belong to the larger run's report */
    double base_s, time_s;
    double lost_s;      /* over what perfect scaling would leave of `base_s` */
    const json_t *path; /* of that report, if the row is about one call path of the function */
};

struct scaling_functions {
    size_t count;
    struct scaling_function rows[SCALING_MOST_FUNCTIONS]; /* the largest loss first */
};

struct scaling_listing {
    const struct side *smaller, *larger;
    double share; /* of a rank's time that perfect scaling leaves */
    double least_s;
    struct scaling_functions functions;
};

struct scaling_listing scaling_listing_of(const struct side *smaller, const struct side *larger);

/* Lists the row if its loss is notable, and more than the error of sampling its two times. */
void scaling_listing_add(struct scaling_listing *listing, struct scaling_function row,
                         double base_variance, double variance);

struct scaling_functions scaling_functions_of(const struct side *smaller,
                                              const struct side *larger);
