/* replay.h - match a trace's messages, line its clocks up, and split its MPI time exactly.
 * docs/reference/methods.md has the rules. */
#pragma once

#include "aggregatord/analysis/model/replayed.h"
#include "aggregatord/analysis/replay/visitor.h"

/* Zeroes are the defaults. */
struct replay_options {
    /* The stretch, on the run's clock, whose calls and messages are visited, and of which all is
     * summed and counted. A message or collective counts when the last of its halves is posted. */
    uint64_t from_ns;
    uint64_t until_ns;
    uint64_t last_ns;    /* in place of those: so long a stretch at the end */
    size_t held_events;  /* how far the replay may look ahead */
    uint64_t exact_work; /* how many steps it may spend before it follows causes by sample */
};

/* The options and the visitor may be NULL. What cannot be read is a gap, so this fails only for
 * want of memory, or if the visitor does. Free the result with replayed_destroy. */
struct replayed *replay_run(const struct trace_source *source, const struct replay_options *options,
                            const struct replay_visitor *visitor, struct error *err);
