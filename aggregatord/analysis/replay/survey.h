/* survey.h - the first pass, a rank at a time: what the trace holds and lacks. */
#pragma once

#include "aggregatord/analysis/replay/state.h"

/* Makes the replay's ranks, lanes, rosters and clocks, and counts events and gaps. */
void survey_run(struct replay *replay);
void survey_release(struct replay *replay);
