/* records.h - the final records of a simulated run. */
#pragma once

#include "tests/bench/simulated/history.h"

/* Into the current folder, a file for each node. */
int records_write(const struct history *history, struct error *err);
