/* change.h - how a run differs from the base run, and why. */
#pragma once

#include "aggregatord/analysis/compare/side.h"

/* What stands for equal work. */
enum basis {
    BASIS_NONE,
    BASIS_WHOLE_RUN,
    BASIS_COLLECTIVES,
    BASIS_PAYLOAD,
};

/* Why there is no basis. */
enum obstacle {
    OBSTACLE_NO_TIME,
    OBSTACLE_LOST,
    OBSTACLE_SIZE,
    OBSTACLE_MISSING_RANKS,
    OBSTACLE_PROGRAMS,
    OBSTACLE_LITTLE_WORK,
    OBSTACLE_DISAGREEMENT,
};

enum cause { CAUSE_COMMUNICATION, CAUSE_IMBALANCE, CAUSE_COMPUTE, CAUSE_SHARED_CORE, CAUSE_COUNT };

/* Ratios are the run's figure over the base's. Times are for the base's work. Unknown is NaN. */
struct change {
    enum basis basis;
    enum obstacle obstacle;
    double collectives_ratio, payload_ratio;
    double work_ratio;
    double time_ratio;
    double difference_s;
    bool significant;
    /* Whole runs of one size are taken for equal work, unless they differ in this. Else NULL. */
    const char *unequal_in;
    double part_s[CAUSE_COUNT]; /* they add up to the difference */
};

struct change change_of(const struct side *base, const struct side *side);

/* Where a rank of `side` is taken to have done `work_ratio` times the work of one of `base`. */
struct change change_of_whole_runs(const struct side *base, const struct side *side,
                                   double work_ratio);

/* The part that does most for the difference, leaving `except` aside. CAUSE_COUNT if the
 * difference means nothing or cannot be split. */
enum cause change_cause(const struct change *change, enum cause except);

const char *cause_name(enum cause cause);

/* Whether two positive figures are further apart than this share of the larger. */
bool differ_by(double a, double b, double share);
