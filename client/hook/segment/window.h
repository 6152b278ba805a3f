/* window.h - the stretch of a rank's life that is collected. Any thread may ask at any time. */
#pragma once

#include "proto/segment.h"

#include <stdbool.h>

/* Sets both edges from the caps in the segment's identity, counting from the return of MPI_Init. */
void window_plan(struct segment *segment, bool paused);

/* One thread at a time, and not once the window has ended. */
void window_pause(uint64_t at_ticks, bool paused);
bool window_is_paused(void);

/* Ends it, unless a cap has done so before. */
void window_end(uint64_t at_ticks);

/* As the hook has planned it, for the status. */
struct segment_window window_planned(void);

/* With the pauses and the agent's stop word too. The moment must not precede the last pause. */
struct segment_clocks window_clocks(uint64_t ticks);
struct segment_window window_in_force(void);
