/* paths.h - the call path of the main thread's call, for the instants that fall in it. */
#pragma once

#include "proto/segment_paths.h"

void paths_open(struct segment_paths *table);

/* From inside the call that returns to `site`. Gives a row of the frames, or 0. Keeps errno. */
uint16_t paths_find(const void *site);

/* In that function so far. Any thread may ask. */
uint64_t paths_spent_ticks(void);
