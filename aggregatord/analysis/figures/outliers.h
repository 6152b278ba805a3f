/* outliers.h - the ranks and nodes whose compute time is unlike the rest of their program's. */
#pragma once

#include "aggregatord/analysis/model/figures.h"

/* Once the groups are known. Fills the outliers of the figures, their marks on ranks and nodes, and
 * each program's slow nodes. */
int outliers_find(struct figures *figures, struct error *err);

/* "slow" or "light"; NULL for none. */
const char *outlier_side_name(enum outlier_side side);
