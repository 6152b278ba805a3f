/* workload.h - how long each rank computed in each interval, as a forecast needs it. */
#pragma once

#include "aggregatord/analysis/model/figures.h"

struct workload {
    size_t interval_count; /* 1 without a timeline */
    double interval_s;     /* their mean length; NaN without a timeline */
    double turns_s;        /* how long the slowest rank waited for others to compute */
    double compute_s[];    /* for each interval, a row with each of figures->ranks */
};

/* For figures that have a slowest rank. A rank's column adds up to its compute time as the balance
 * takes it, or as it is if the balance leaves it out. Release it with free. */
struct workload *workload_create(const struct figures *figures, struct error *err);
