/* functions.h - calls, time and bytes by MPI function. */
#pragma once

#include "aggregatord/analysis/model/figures.h"

/* Fills figures->functions from its ranks, and their collective calls. */
int functions_sum(struct figures *figures, struct error *err);

/* A row with only the id and the name. */
struct function_figures function_row(uint32_t id);

/* NULL for an id that this version does not know. */
const char *function_class_name(uint32_t id);

/* The function with most of one rank's MPI time; its id is 0 if there is none. */
struct function_figures functions_longest(const struct figures *figures,
                                          const struct rank_figures *rank);

/* How many of several ranks were never seen in MPI, a sign that the hook missed their calls.
 * A region may well have no calls, so it has none. */
uint32_t functions_silent_ranks(const struct figures *figures);
