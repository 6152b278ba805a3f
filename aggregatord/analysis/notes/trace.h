/* trace.h - what a trace lacks, and what became of it. */
#pragma once

#include "aggregatord/analysis/model/figures.h"

#include <jansson.h>

/* Each appends sentences, and returns -1 when out of memory. */
int notes_add_replay(json_t *notes, const struct replayed *replayed);
int notes_add_trace(json_t *notes, const struct figures *figures);
