/* part.h - the inside of a run, for the analysis alone. */
#pragma once

#include "aggregatord/analysis/model/arena.h"
#include "aggregatord/analysis/model/run.h"
#include "common/array.h"
#include "common/bisect.h"
#include "common/saturating.h"
#include "common/units.h"

#include <stdlib.h>

struct part {
    uint64_t id;
    uint64_t sequence; /* of the newer of the detail and the totals record */
    bool silent;
    bool lacks_timelines;
    const Wire__Record *detail;
    const Wire__Record *totals_record; /* NULL unless it is newer than the detail */
    const Wire__Record **timelines;
    size_t timeline_count;
    struct frame frame; /* of the detail; it has no bytes unless the run was given it */
};

struct run {
    struct part *parts;
    size_t part_count;
    struct arena states; /* holds the details and totals records */
    struct arena timelines;
    struct arena frames;
    struct run_trace trace;
};

static inline const Wire__Record *part_newest(const struct part *part)
{
    return part->totals_record ? part->totals_record : part->detail;
}

static inline const Wire__Launch *part_launch(const struct part *part)
{
    return part->detail->detail->launch;
}

static inline double seconds_of(uint64_t ns)
{
    return (double)ns / (double)NS_PER_S;
}

/* For qsort: negative, zero or positive. */
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* The position of a rank in an ascending column, or `count` if it is not there. */
static inline size_t rank_row(const uint32_t *ranks, size_t count, uint32_t rank)
{
    /* A node's ranks are mostly consecutive. */
    if (count > 0 && rank - ranks[0] < count && ranks[rank - ranks[0]] == rank)
        return rank - ranks[0];
    const size_t row = BISECT(i, 0, count, ranks[i] < rank);
    return row < count && ranks[row] == rank ? row : count;
}
