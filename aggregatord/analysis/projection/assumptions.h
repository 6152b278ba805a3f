/* assumptions.h - what a projection rests on, in sentences. */
#pragma once

#include "aggregatord/analysis/projection/projection.h"

/* A new array of strings, or NULL when out of memory. */
json_t *assumptions_of(const struct projection *projection);
