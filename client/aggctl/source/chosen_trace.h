/* chosen_trace.h - the trace of the run that a command chose, from wherever that is. */
#pragma once

#include "aggregatord/store/traces/trace_reader.h"
#include "client/aggctl/source/source.h"

struct chosen_trace {
    const struct trace_source *source; /* NULL if the run has no trace */
    json_t *about; /* the answer of /v1/trace, which names modules and communicators */
    json_t *notes; /* sentences: which ranks did not answer for a window */

    struct trace_reader *reader;
    int download_fd;
};

/* `report` is an answer of /v1/query. If its run has no trace this succeeds, and err has a line
 * that says so. Close the trace on failure too. */
int chosen_trace_open(struct chosen_trace *trace, struct source *source, const json_t *report,
                      struct error *err);

/* The same for a window, which it orders from the running job and waits for. The trace has only the
 * blocks that were written since, so the window is the last `duration_ns` of its span. It fails if
 * no rank answers. */
enum exit_status chosen_trace_take_window(struct chosen_trace *trace, struct source *source,
                                          const json_t *report, uint64_t duration_ns,
                                          struct error *err);

void chosen_trace_close(struct chosen_trace *trace);

/* {"module": PATH, "build_id": HEX} for a shape's module, as a site of /v1/query has them, and
 * {"name", "size"} for its communicator. NULL if unknown. */
const json_t *chosen_trace_module(const struct chosen_trace *trace, uint32_t id);
const json_t *chosen_trace_communicator(const struct chosen_trace *trace, uint64_t id);
