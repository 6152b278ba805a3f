/* unended.h - the messages that the trace shows to begin and not to end.
 *
 * A call that never returned has no tag or request, so it cannot be matched. It waits for its peer,
 * unless a message between the two may be under way. */
#pragma once

#include "aggregatord/analysis/replay/state.h"

/* For each call that the sweep takes, once its halves are posted. */
void unended_note(struct replay *replay, const struct traced_call *call);

/* From when such a message may move between the two ranks, or NEVER_NS. `peer` may be TRACE_ANY. */
int64_t unended_moves_ns(const struct replay *replay, int32_t rank, int32_t peer);
