/* text_cells.h - cells that only the text has. Each adds them to a copy of a row, or returns -1. */
#pragma once

#include <jansson.h>

int label_site(json_t *row);
int label_hotspot(json_t *row);
int label_size(json_t *row);
int label_communicator(json_t *row);
int label_hang_group(json_t *row);
