/* unseen_calls.h - signs that the ranks made MPI calls that the hook did not see. */
#pragma once

#include "aggregatord/analysis/model/figures.h"

/* A rank has code that is bound to MPI past the hook, so MPI time may pass for compute. */
bool unseen_is_bypassed(const struct figures *figures);

/* Those of several that were never seen in MPI. A region may well have no calls, so it has none. */
uint32_t unseen_silent_ranks(const struct figures *figures);
