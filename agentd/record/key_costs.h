/* key_costs.h - which of a node's sites, sizes and communicators are worth their rows. */
#pragma once

#include "agentd/record/keys.h"

struct key_costs;

/* Keeps the costliest keys that have `most_rows` between them, and gives the rows of all keys.
 * The caller frees it. NULL when out of memory. */
struct key_costs *key_costs_create(const struct record_source *source, const struct cell_keys *keys,
                                   const size_t key_counts[AXES], size_t most_rows,
                                   size_t *all_rows);

bool key_costs_keep(const struct key_costs *costs, enum axis axis, uint32_t key);
