/* waits.h - MPI time split into waiting for another rank, transfer, and what cannot be told. */
#pragma once

#include "aggregatord/analysis/model/figures.h"

/* Fills figures->waits, the splits of the ranks and the functions, and the waits that each rank
 * caused. */
int waits_split(struct figures *figures, struct error *err);

static inline double time_split_sum(struct time_split split)
{
    return split.wait_s + split.transfer_s + split.unclassified_s;
}

static inline void time_split_add(struct time_split *sum, struct time_split split)
{
    sum->wait_s += split.wait_s;
    sum->transfer_s += split.transfer_s;
    sum->unclassified_s += split.unclassified_s;
}

static inline struct time_split time_split_scaled(struct time_split split, double factor)
{
    return (struct time_split){split.wait_s * factor, split.transfer_s * factor,
                               split.unclassified_s * factor};
}

/* Makes it add up to the whole: its wait and transfer shrink to fit, and the rest is unclassified.
 */
static inline struct time_split time_split_within(struct time_split split, double whole_s)
{
    const double told_s = split.wait_s + split.transfer_s;
    if (told_s > whole_s)
        split = time_split_scaled(split, whole_s / told_s);
    split.unclassified_s = told_s < whole_s ? whole_s - told_s : 0;
    return split;
}
