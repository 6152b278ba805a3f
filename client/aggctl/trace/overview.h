/* overview.h - what a replayed trace holds and lacks. */
#pragma once

#include "client/aggctl/trace/replayed/traced_run.h"

#include <stdio.h>

/* With `job`, `run`, `state`, `trace`, `late_ranks` and `notes`. NULL if out of memory. */
json_t *overview_of(const struct traced_run *run);

void overview_print(FILE *out, const struct traced_run *run, const json_t *overview);
