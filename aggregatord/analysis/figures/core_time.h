/* core_time.h - the core-seconds that a run took and lost; docs/using/metrics.md defines them. */
#pragma once

#include "aggregatord/analysis/model/figures.h"

struct core_time {
    double core_s;     /* of the whole run, estimated where it was not collected */
    double measured_s; /* the part of that whose losses are known */
    double mpi_lost_s; /* these two are NaN if that is none */
    double imbalance_lost_s;
};

/* Of figures with no filter. */
struct core_time core_time_of(const struct figures *figures);
