/* counters.h - the sentences that qualify the kernel's counters. */
#pragma once

#include "aggregatord/analysis/model/figures.h"

#include <jansson.h>

/* For the view of counters: a new array of strings, or NULL when out of memory. */
json_t *notes_of_counters(const struct figures *figures);

/* Of a Wire__Hardware; NULL if unknown. */
const char *hardware_name(uint32_t hardware);
