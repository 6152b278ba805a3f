/* ending.h - how a run that did not finish came to its end, and what that does to its figures. */
#pragma once

#include "aggregatord/analysis/model/figures.h"

#define LONGEST_AFTERMATH_SHARE 0.1

/* Whether the run is at a standstill that may be one long transfer. Only its timeline can rule that
 * out. */
bool ending_may_be_transfer(const struct figures *whole);

/* How long the ranks' windows went on after the first death, or in a hang; 0 without either. */
double ending_aftermath_s(const struct figures *whole);

/* Whether the aftermath is a small share of `wall_s`. A long one would pass for imbalance or
 * communication. */
static inline bool ending_is_undisturbed(const struct figures *whole, double wall_s)
{
    return ending_aftermath_s(whole) <= LONGEST_AFTERMATH_SHARE * wall_s;
}

/* For how long others may have waited for a rank that was stopped; 0 if that is slight. */
double ending_stopped_alone_s(const struct figures *whole);
