/* scaling.h - how a run of more ranks fares against a smaller one. Both are taken to have solved
 * the same problem, which no report can confirm. */
#pragma once

#include "aggregatord/analysis/compare/change.h"
#include "common/sentence.h"

/* Unknown figures are NaN. */
struct scaling {
    double speedup, efficiency;
    /* The POP metrics, each over the smaller run's. They multiply to the efficiency. */
    double load_balance, communication_efficiency, computation_scalability;
    struct change gap;      /* from perfect scaling */
    enum cause limit;       /* what does most for a loss; else CAUSE_COUNT */
    struct sentence reason; /* a clause on why figures are unknown, or empty */
};

struct scaling scaling_of(const struct side *smaller, const struct side *larger);

bool sides_differ_in_ranks(const struct side *a, const struct side *b);

/* Whether the run's wall time is that of all its ranks, from beginning to end. */
bool scaling_can_time(const struct side *side);

/* Whether its slowest rank lacked a core for long enough to distort the factors. */
bool scaling_is_crowded(const struct side *side);
