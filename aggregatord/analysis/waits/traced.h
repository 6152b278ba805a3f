/* traced.h - the replay's figures in place of the estimate. */
#pragma once

#include "aggregatord/analysis/model/figures.h"

/* The share of all ranks' windows that the run's trace covers. */
double traced_share(const struct figures *figures);

/* NULL unless the run has a replay that began with the run and covers nearly all of it. */
const struct replayed *traced_replay_of(const struct figures *figures);
