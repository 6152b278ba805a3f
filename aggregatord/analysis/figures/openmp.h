/* openmp.h - serial time, parallel time and thread imbalance. */
#pragma once

#include "aggregatord/analysis/model/figures.h"
#include "common/sentence.h"

#include <math.h>

#define OPENMP_UNKNOWN ((struct openmp_figures){NAN, NAN, NAN, NAN})

struct openmp_figures openmp_of_member(const struct part_rank *member);
struct openmp_figures openmp_of_group(const struct rank_figures *const *ranks, size_t count);

/* Why some ranks that use OpenMP lack a figure. */
void note_openmp_gaps(struct sentence *note, const struct figures *figures);
/* That the run's means are of only some of its ranks. */
void note_openmp_ranks(struct sentence *note, const struct figures *figures);
