/* paths.h - the main thread's call paths. Only that thread walks. All of it keeps errno. */
#pragma once

#include "client/hook/stack/walk.h"
#include "proto/segment_paths.h"

/* False without memory. */
bool paths_open(struct segment_paths *table);

/* From inside the call that returns to `site`: writes its path from there outwards, and returns the
 * depth, or 0. `ticks` is the time, before and after. */
size_t paths_walk(const void *site, struct path_place places[PATH_DEPTH_MOST], uint64_t *ticks);

/* The same as a row of the frames, or 0. */
uint16_t paths_find(const void *site);

/* Adds samples to the path of a stack that was copied, unless that was inside a call of MPI.
 * The caller holds the loader's lock. */
void paths_count_stack(struct stack_cursor cursor, uint32_t samples);

/* In walks so far. Any thread may ask. */
uint64_t paths_spent_ticks(void);
