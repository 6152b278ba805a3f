/* notes.h - the sentences that qualify a report's figures. */
#pragma once

#include "aggregatord/analysis/network/identify.h"

#include <jansson.h>

/* A new array of strings, or NULL when out of memory. `network` is that of `whole`, or NULL
 * for a view that does without. */
json_t *notes_of(const struct figures *figures, const struct figures *whole,
                 const struct identified_network *network);
