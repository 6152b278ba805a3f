/* samples.h - a detail's sampling, and its samples if it has breakdowns to go with. */
#pragma once

#include "agentd/record/record.h"

enum { SAMPLES_RANK_ROWS = 4096 };

/* Returns -1 when out of memory. The detail needs record_samples_free even then. */
int record_samples_fill(Wire__Detail *detail, const struct record_source *source);
void record_samples_free(Wire__Detail *detail);
