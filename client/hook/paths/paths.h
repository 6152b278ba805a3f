/* paths.h - the main thread's call paths. Only that thread walks. All of it keeps errno. */
#pragma once

#include "client/hook/stack/walk.h"
#include "proto/segment_paths.h"

/* False without memory. */
bool paths_open(struct segment_paths *table);

/* Why a path is wanted. The value is the quarters of the rank's frames that it may fill. */
enum path_use { PATH_FOR_HANG = 2, PATH_FOR_STACK, PATH_FOR_INSTANT };

struct path_found {
    uint16_t row;    /* of the frames, or 0 */
    bool was_walked; /* and not remembered */
    uint64_t end_ticks;
};

/* From inside the call that returns to `site`. Paths from before that many `unloads` of modules are
 * not trusted. */
struct path_found paths_find(const void *site, enum path_use use, uint64_t unloads,
                             uint64_t now_ticks);

/* Adds samples to the path of a stack that was copied, unless that was inside a call of MPI.
 * The caller holds the loader's lock. */
void paths_count_stack(struct stack_cursor cursor, uint32_t samples);

/* In walks so far. Any thread may ask. */
uint64_t paths_spent_ticks(void);
