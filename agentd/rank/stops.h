/* stops.h - the steps of a reading that tell whether a rank is stopped, asleep or working. */
#pragma once

#include "agentd/rank/rank.h"

/* Before a snapshot, whose window must not take in a stop. */
void stops_look(struct rank *rank);

/* After the window has been raised. Returns whether more is left out of it than before. */
bool stops_leave_out(struct rank *rank, const struct snapshot *snapshot);

/* After the CPU time has been raised. */
void stops_judge_cpu_use(struct rank *rank);
