/* arrivals.h - a detail's table of sampled meetings. */
#pragma once

#include "agentd/record/record.h"

/* Returns -1 when out of memory. The table is for columns_destroy. */
int record_arrivals_fill(Wire__Detail *detail, const struct record_source *source);
