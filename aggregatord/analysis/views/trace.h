/* trace.h - a replay's totals as JSON. */
#pragma once

#include "aggregatord/analysis/model/replayed.h"

#include <jansson.h>

/* The report's `trace`, with sentences on what it lacks as `notes`. NULL when out of memory. */
json_t *replayed_json(const struct replayed *replayed);
