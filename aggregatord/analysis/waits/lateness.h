/* lateness.h - how long each member of a kept meeting waited, and for whom. */
#pragma once

#include "aggregatord/analysis/waits/matching.h"

/* Fills in the waits of the matched participants. `clock_error_s` is the mean over the comparisons
 * between two clocks: 0 if there was none, and infinite if one had no bound. */
int lateness_judge(const struct membership *membership, const struct matching *matching,
                   double *clock_error_s, struct arena *scratch, struct error *err);
