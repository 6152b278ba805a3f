/* last_calls.h - what each thread did last, for a run that hung or died. */
#pragma once

#include "client/aggctl/trace/replayed/traced_run.h"
#include "common/ranklist.h"

#include <stdio.h>

/* Replays the run, and gives an array with `rank`, `thread`, `node` and the last `count` `calls` of
 * each thread of `ranks`. */
json_t *last_calls_find(struct traced_run *run, const struct ranklist *ranks, size_t count,
                        struct error *err);

/* Of more than `most` threads, it prints those that ended in the rarest ways. Returns -1 if out of
 * memory. */
int last_calls_print(FILE *out, const json_t *threads, size_t most);
