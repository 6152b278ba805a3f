/* traced_run.h - a run's trace, ready to be replayed for an export, a page or a summary. */
#pragma once

#include "aggregatord/analysis/replay/replay.h"
#include "client/aggctl/trace/replayed/call_names.h"

/* One thread of one rank. */
struct trace_lane {
    uint32_t rank;
    uint32_t thread;
    const char *node; /* NULL if the trace lacks it */
};

struct traced_run {
    const struct trace_source *source;
    json_t *report;
    char title[256]; /* "job 1234, run 1" */
    struct call_names *names;
    struct trace_lane *lanes; /* by rank, then thread; every rank has its thread 0 */
    size_t lane_count;
    size_t *first_lanes; /* by rank */
    struct replay_options options;
    struct replayed *replayed; /* after a replay */
};

/* `trace` has a source. It and the report must outlast the run. Close the run on failure too. */
int traced_run_open(struct traced_run *run, const struct chosen_trace *trace, json_t *report,
                    struct error *err);
void traced_run_close(struct traced_run *run);

/* The index of a thread that the trace has. */
static inline size_t traced_run_lane(const struct traced_run *run, uint32_t rank, uint32_t thread)
{
    size_t lane = run->first_lanes[rank];
    while (run->lanes[lane].thread != thread)
        lane++;
    return lane;
}

/* It gives up if the user interrupts while an output is unfinished. */
int traced_run_replay(struct traced_run *run, const struct replay_visitor *visitor,
                      struct error *err);
