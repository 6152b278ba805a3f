/* watcher.h - warns, while the command runs, of missing ranks or a full folder. It is a process
 * of its own, so that a slow file system never delays a signal on its way to the command. */
#pragma once

#include "client/aggctl/run/missing_advice.h"

struct watcher;

/* Call it before the command starts. NULL if there can be none; the command runs all the same. */
struct watcher *watcher_create(const struct run_request *request);

struct warnings {
    bool missing_ranks;
    bool full_folder;
};

/* Returns which warnings the watcher has printed. */
struct warnings watcher_destroy(struct watcher *watcher);
