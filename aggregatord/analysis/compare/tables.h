/* tables.h - the reports' tables side by side: a row for each figure of each thing. */
#pragma once

#include "aggregatord/analysis/compare/change.h"

/* Adds every table to the document. `changes` has a row for each side. */
int compare_add_tables(json_t *document, const struct side *sides, const struct change *changes,
                       size_t count);
