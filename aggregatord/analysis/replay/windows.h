/* windows.h - whom a one-sided call with a passive target can have waited for. */
#pragma once

#include "aggregatord/analysis/replay/state.h"

/* For a put, get, lock, unlock or flush. One of all targets gets them as its `peers`. Returns
 * whether another rank may hold an exclusive lock meanwhile. */
bool windows_post(struct replay *replay, struct half *half);

/* Once the sweep has reached the call's end: the last other rank that unlocked the target during
 * it becomes its counterpart. */
void windows_find_holder(struct replay *replay, struct half *half);

void windows_clear(struct replay *replay);
