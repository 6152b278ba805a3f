/* kinds.h - a kind of finding is a row of kinds.def and its function. */
#pragma once

#include "aggregatord/analysis/findings/evidence.h"

enum finding_scope {
    SCOPE_RUN,    /* always looked for: how the run began or ended */
    SCOPE_WINDOW, /* its cost is part of the wall time; costs.lead and group.slowest are set */
    SCOPE_WINDOW_WITH_CORES, /* the same, but ranks that lack a core would show the same signs */
};

/* Each returns whether it applies, and then has filled `finding`. */
#define FINDING(kind, scope) bool find_##kind(struct evidence *evidence, struct finding *finding);
#include "aggregatord/analysis/findings/kinds.def"
#undef FINDING

/* The part of a rank's compute time in which it waited for a core; 0 if unknown. */
double find_core_wait_s(const struct rank_figures *rank);
