/* instants.h - the sampled instants of a simulated part. */
#pragma once

#include "tests/bench/load/instant_tables.h"
#include "tests/bench/load/tables.h"

/* Adds each rank of the totals. */
void instants_fill(struct instant_tables *tables, const struct subject *subject,
                   const Wire__Totals *totals, uint64_t age_ns);
