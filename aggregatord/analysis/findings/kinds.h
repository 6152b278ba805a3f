/* kinds.h - a kind of finding is a row of kinds.def and its function. */
#pragma once

#include "aggregatord/analysis/findings/evidence.h"

enum finding_scope {
    SCOPE_RUN = 0, /* always looked for: how the run began or ended */
    SCOPE_WINDOW =
        1 << 0, /* it costs part of the wall time; costs.lead and group.slowest are set */
    /* Each is a scope of the window, but for runs in which something else gives the same signs. */
    SCOPE_WITH_CORES = 1 << 1, /* ranks that lack a core */
    SCOPE_WITH_CALLS = 1 << 2, /* a rank whose calls are not seen, and pass for compute */
};

/* Each returns whether it applies, and then has filled `finding`. */
#define FINDING(kind, scope) bool find_##kind(struct evidence *evidence, struct finding *finding);
#include "aggregatord/analysis/findings/kinds.def"
#undef FINDING

/* The part of a rank's compute time in which it waited for a core; 0 if unknown. */
double find_core_wait_s(const struct rank_figures *rank);
