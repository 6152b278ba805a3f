/* sweep.h - all ranks' calls in order of time, on the run's clock, with their halves matched.
 * They are left on their lanes, unless the pass only fits the clocks. */
#pragma once

#include "aggregatord/analysis/replay/state.h"

struct sweep *sweep_create(struct replay *replay);
void sweep_destroy(struct sweep *sweep);

/* Returns the lane that got a call, if one did. */
struct lane *sweep_step(struct sweep *sweep);

/* Every call that starts earlier has been swept, and every earlier end is final. NEVER_NS at the
 * trace's end. */
int64_t sweep_horizon_ns(const struct sweep *sweep);

/* Makes the end of the lane's last call final. */
void sweep_unpark(struct sweep *sweep, struct lane *lane);

/* The half's call need no longer wait for it, and ends no earlier than `ns`. */
void sweep_unblock(struct replay *replay, struct half *half, int64_t ns);
