/* time_split.h - MPI time as wait, transfer, file I/O and what cannot be told. */
#pragma once

#include "proto/function.h"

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
    const bool is_all_told = told_s > whole_s * (1 - 1e-6); /* but for rounding */
    if (is_all_told)
        split = time_split_scaled(split, whole_s / told_s);
    split.unclassified_s = is_all_told ? 0 : whole_s - told_s;
    return split;
}

enum time_part { PART_NONE, PART_WAIT, PART_TRANSFER, PART_UNCLASSIFIED, PART_FILE };

static inline void time_split_add_part(struct time_split *sum, enum time_part part, double time_s)
{
    *(part == PART_WAIT       ? &sum->wait_s
      : part == PART_TRANSFER ? &sum->transfer_s
      : part == PART_FILE     ? &sum->file_s
                              : &sum->unclassified_s) += time_s;
}

/* What is known of a function's time with no sample of it. */
static inline struct time_split time_split_unsampled(uint32_t function, double time_s)
{
    if (function_class(function) == CLASS_FILE)
        return (struct time_split){.file_s = time_s};
    return function_may_wait(function) ? (struct time_split){.unclassified_s = time_s}
                                       : (struct time_split){.transfer_s = time_s};
}

/* What the sampled instants in some time stand for. */
struct sampled_split {
    struct time_split split;
    double samples;
};

static inline void sampled_split_add(struct sampled_split *sum, enum time_part part, double time_s)
{
    time_split_add_part(&sum->split, part, time_s);
    sum->samples++;
}

/* By chance alone, so many samples may fall this far short of the time that they are of: three
 * standard deviations. Beyond that lies time that was not sampled, such as other threads'. */
static inline double most_stretch(double samples)
{
    return (samples + 3 * sqrt(samples) + 3) / samples;
}

/* Stretches or shrinks the samples to a time that is known. Without any it is `unsampled`. */
static inline struct time_split sampled_split_fitted(struct sampled_split sampled,
                                                     struct time_split unsampled)
{
    const double whole_s = time_split_sum(unsampled), sampled_s = time_split_sum(sampled.split);
    if (!(sampled_s > 0))
        return unsampled;
    const double factor = fmin(whole_s / sampled_s, most_stretch(sampled.samples));
    struct time_split split = time_split_scaled(sampled.split, factor);
    time_split_add(
        &split,
        time_split_scaled(unsampled, whole_s > 0 ? fmax(1 - factor * sampled_s / whole_s, 0) : 0));
    return split;
}
