/* ending.h - say how a run that did not finish came to its end. Each returns whether it applies. */
#pragma once

#include "aggregatord/analysis/findings/findings.h"

#define LONGEST_AFTERMATH_SHARE 0.1

bool ending_hung(const struct figures *whole, struct finding *finding);
bool ending_aborted(const struct figures *whole, struct finding *finding);
bool ending_lost(const struct figures *whole, struct finding *finding);

/* Whether the run is at a standstill that may be one long transfer. Only its timeline can rule that
 * out. */
bool ending_may_be_transfer(const struct figures *whole);

/* How long the ranks' windows went on after the first death, or in a hang; 0 without either. */
double ending_aftermath_s(const struct figures *whole);

/* Whether that is little of this wall time. It would pass for imbalance or communication. */
static inline bool ending_is_undisturbed(const struct figures *whole, double wall_s)
{
    return ending_aftermath_s(whole) <= LONGEST_AFTERMATH_SHARE * wall_s;
}
