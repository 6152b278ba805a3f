/* split.h - the last pass: every call's time, instant by instant. */
#pragma once

#include "aggregatord/analysis/replay/state.h"

/* Drives the replay's sweep to its end, and fills its tallies. */
void split_run(struct replay *replay);
