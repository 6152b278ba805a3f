/* notes.h - what qualifies a comparison. */
#pragma once

#include "aggregatord/analysis/compare/change.h"

/* An array of sentences, or NULL if memory ran out. `changes` has a row for each side. */
json_t *compare_notes(const struct side *sides, const struct change *changes, size_t count);
