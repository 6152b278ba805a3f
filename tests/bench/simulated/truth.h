/* truth.h - the run's true wait, from its history and the definition alone. */
#pragma once

#include "tests/bench/simulated/history.h"

/* The mean rank's. */
int truth_wait_s(const struct history *history, double *wait_s, struct error *err);
