/* openmp.h - serial time, parallel time and thread imbalance. */
#pragma once

#include "aggregatord/analysis/model/figures.h"

#define OPENMP_UNKNOWN ((struct openmp_figures){NAN, NAN, NAN, NAN})

struct openmp_figures openmp_of_member(const struct part_rank *member);
struct openmp_figures openmp_of_group(const struct rank_figures *const *ranks, size_t count);
