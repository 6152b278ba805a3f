/* record.h - a part's state as a totals record or a detail. */
#pragma once

#include "agentd/ports/traffic.h"
#include "agentd/rank/rank.h"
#include "agentd/record/cpu_topology.h"
#include "proto/codec.h"

/* How much of a detail's tables is kept. The totals are the same in all. */
enum record_extent {
    RECORD_WHOLE,
    RECORD_NO_PATHS,
    RECORD_NO_INSTANTS,
    RECORD_REST_BY_CLASS, /* that, and sites and sizes with no row are not summed by function */
    RECORD_NO_BREAKDOWNS, /* that, and no sites, sizes, communicators or samples */
    RECORD_NO_COUNTERS,   /* that, and no counters, and each rank's peers as one sum */
    RECORD_TOTALS,        /* that, and no functions */
    RECORD_EXTENTS,       /* no detail is cut this far, so a table dropped here never is */
};

/* Past `most_rows` a rank, the costliest keep their rows and the rest are summed. Up to
 * RECORD_NO_BREAKDOWNS that goes for peers, for samples, and for sites, sizes and communicators
 * together. Then it goes for functions, and at last for regions. */
struct record_cut {
    enum record_extent extent;
    bool limits_rows;
    size_t most_rows;
};

static inline size_t record_most_rows(const struct record_cut *cut)
{
    return cut->limits_rows ? cut->most_rows : SIZE_MAX;
}

struct record_source {
    struct rank *const *ranks; /* in ascending order; at least one */
    size_t rank_count;
    const struct part_traffic *traffic;
    struct cpu_topology *topology;
    uint64_t origin_ns; /* age 0 */
    uint64_t age_ns;
    uint64_t timelines_before;
    uint64_t start_unix_ns;
    const char *node;
    const char *user;
    bool node_shared;
    struct record_cut cut;
    const char *notice; /* for the report, or NULL */
};

/* The frame lasts as codec_encode's does. Even if that fails, *longest_rows is how many rows a rank
 * had in the longest of the tables that `most_rows` cuts. */
int record_encode(struct codec *codec, const struct frame_header *header,
                  const struct record_source *source, struct frame *frame, size_t *longest_rows,
                  struct error *err);
