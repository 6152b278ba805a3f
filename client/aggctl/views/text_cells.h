/* text_cells.h - cells that only the text has, such as "=place". */
#pragma once

#include "aggregatord/analysis/views/view.h"

/* Adds to the row those that the columns name. Returns -1 if out of memory. */
int text_cells_add(json_t *row, const struct column *columns);
