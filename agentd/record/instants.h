/* instants.h - the ranks' instants, for a table that goes with them. */
#pragma once

#include "agentd/record/tables.h"

/* A member's, as the detail's table of instants has them. */
const struct segment_instant *instants_of(const struct record_draft *draft, size_t member,
                                          size_t *count);
