/* time_split.h - MPI time as wait, transfer, file I/O and what cannot be told. */
#pragma once

#include <math.h>

/* The four parts of some MPI time, which add up to it. All are NaN where they are not kept. */
struct time_split {
    double wait_s; /* for a rank that was outside MPI, or waiting itself */
    double transfer_s;
    double unclassified_s;
    double file_s;
};

#define TIME_SPLIT_UNKNOWN ((struct time_split){NAN, NAN, NAN, NAN})

static inline double time_split_sum(struct time_split split)
{
    return split.wait_s + split.transfer_s + split.unclassified_s + split.file_s;
}

static inline void time_split_add(struct time_split *sum, struct time_split split)
{
    sum->wait_s += split.wait_s;
    sum->transfer_s += split.transfer_s;
    sum->unclassified_s += split.unclassified_s;
    sum->file_s += split.file_s;
}

static inline struct time_split time_split_scaled(struct time_split split, double factor)
{
    return (struct time_split){split.wait_s * factor, split.transfer_s * factor,
                               split.unclassified_s * factor, split.file_s * factor};
}

/* Makes it add up to `whole_s`: the other parts shrink to fit, and the rest is unclassified. */
static inline struct time_split time_split_within(struct time_split split, double whole_s)
{
    const double told_s = split.wait_s + split.transfer_s + split.file_s;
    if (told_s > whole_s)
        split = time_split_scaled(split, whole_s / told_s);
    split.unclassified_s = told_s < whole_s ? whole_s - told_s : 0;
    return split;
}
