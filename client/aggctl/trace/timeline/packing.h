/* packing.h - an excerpt's entries and messages as a short text, which page/trace_calls.js reads:
 * columns of varints, deflated, in base 64. */
#pragma once

#include "client/aggctl/trace/timeline/excerpt.h"

#include <jansson.h>

/* It sorts the messages, and drops those whose calls the excerpt lacks. NULL if out of memory. */
json_t *excerpt_packed(struct excerpt *excerpt);
