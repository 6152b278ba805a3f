/* blocked.h - the part of a rank's compute time in which it did no work. */
#pragma once

#include "aggregatord/analysis/model/figures.h"

/* Sets each rank's `blocked`. It needs their splits, and comes before their groups. */
int blocked_find(struct figures *figures, struct error *err);

/* Scales one of its counters, which may be older than its totals. */
double blocked_over_window(const struct rank_figures *rank, double counted);

/* To and from storage. */
double blocked_file_bytes(const struct rank_figures *rank);

/* The part of its compute time in which it waited for files; 0 if unknown. */
double blocked_file_s(const struct rank_figures *rank);
