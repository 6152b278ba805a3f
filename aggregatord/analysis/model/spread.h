/* spread.h - the least, mean and most of one figure over ranks, and which ranks have them. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

/* Starts zeroed. */
struct spread {
    uint32_t ranks;
    uint32_t min_rank;
    uint32_t max_rank;
    double min;
    double max;
    double sum;
};

/* A tie goes to the lower rank, so that the order of adding does not matter. */
static inline void spread_add(struct spread *spread, double value, uint32_t rank)
{
    const bool first = spread->ranks++ == 0;
    if (first || value < spread->min || (value == spread->min && rank < spread->min_rank)) {
        spread->min = value;
        spread->min_rank = rank;
    }
    if (first || value > spread->max || (value == spread->max && rank < spread->max_rank)) {
        spread->max = value;
        spread->max_rank = rank;
    }
    spread->sum += value;
}

/* Rounding could put the plain quotient outside the two ends. */
static inline double spread_mean(const struct spread *spread)
{
    return spread->ranks ? fmin(fmax(spread->sum / spread->ranks, spread->min), spread->max) : NAN;
}
