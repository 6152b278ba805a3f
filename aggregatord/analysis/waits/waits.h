/* waits.h - MPI time split into waiting for another rank, transfer, and what cannot be told. */
#pragma once

#include "aggregatord/analysis/model/figures.h"

/* Fills figures->waits, the splits of the ranks and the functions, and the waits that each rank
 * caused. `whole` has the same run without a filter, or is NULL. */
int waits_split(struct figures *figures, const struct figures *whole, struct error *err);
