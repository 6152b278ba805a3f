/* tracing.h - the trace of a part's ranks: which rings are read, and when.
 * Instants are on CLOCK_MONOTONIC. */
#pragma once

#include "agentd/trace/block_writer.h"

struct traced_rank;

/* Zeroes with an outlet make one that traces nothing, and costs nothing. */
struct tracing {
    struct trace_outlet outlet;
    struct traced_rank *ranks;
    size_t count;
    size_t first; /* whose reading was put off */
    uint64_t from_ns;
    uint64_t until_ns; /* 0 unless a window has been ordered, and its mark is yet to be written */
    uint32_t owner;
    uint64_t due_ns;
};

void tracing_clear(struct tracing *tracing);

/* For each rank that joins the part, and again after tracing_order. The rank stays the caller's. */
void tracing_add(struct tracing *tracing, struct rank *rank, uint64_t now_ns);

/* A window that overlaps or follows one that is not over extends it. */
void tracing_order(struct tracing *tracing, uint64_t from_ns, uint64_t until_ns, uint64_t now_ns);

/* Writes what is due, or with `hurried` all that there is. Returns when more will be, or
 * UINT64_MAX. Once all ranks have ended, that means that the trace is complete. */
uint64_t tracing_advance(struct tracing *tracing, uint64_t now_ns, bool hurried);

/* A rank has ended, or all have, so its last events are due. */
static inline void tracing_note_end(struct tracing *tracing, bool is_last)
{
    tracing->due_ns = 0;
    if (is_last && tracing->until_ns)
        tracing->until_ns = 1;
}

static inline bool tracing_is_idle(const struct tracing *tracing)
{
    return tracing->count == 0 && tracing->until_ns == 0;
}
