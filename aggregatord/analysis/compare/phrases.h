/* phrases.h - what the verdicts on a change and on scaling share. */
#pragma once

#include "aggregatord/analysis/compare/change.h"
#include "common/sentence.h"
#include "common/units.h"

#define SECOND_CAUSE (1.0 / 3) /* of the first, to be worth naming */
#define LEADING_FUNCTION 0.5   /* of the change in time, likewise */

struct quantity phrase_times(double ratio);

/* "1 rank", "1,024 nodes". An unknown count reads 0. */
struct mention phrase_counted(double count, const char *noun);

/* "n9 on 9 ranks" */
struct sentence phrase_run_on(const char *name, double ranks);

const char *phrase_cause(enum cause cause);

/* The function that has most of the change in MPI time, or NULL. */
const char *phrase_leading_function(const struct side *base, const struct side *side,
                                    const struct change *change);

/* Adds, in brackets, which rank lacked a core. */
void phrase_whose_core(struct sentence *out, const struct side *slow);
