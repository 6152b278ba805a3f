/* call_breakdown.h - a rank's calls by site, communicator, size and regions at once, over all its
 * threads.
 */
#pragma once

#include "agentd/segment/row_cost.h"
#include "agentd/segment/sum_table.h"
#include "common/key_index.h"
#include "proto/segment.h"

struct call_cell {
    struct segment_call_key key;
    uint32_t regions;
    uint64_t calls;
    uint64_t time_ns;
    uint64_t bytes;
};

static inline struct row_cost call_cell_cost(const struct call_cell *cell)
{
    return (struct row_cost){cell->time_ns, cell->bytes, cell->calls};
}

struct call_breakdown {
    struct call_cell *rows;
    size_t used;
    size_t capacity;
    bool lacks_keys; /* some calls found no room for theirs, here or in the hook */
    bool merges;     /* one thread's rows hardly repeat, so they are spared the index */
    struct key_index index;
};

/* Before a thread's rows, unless it is the first. Returns -1 when out of memory, as does the next.
 */
int call_breakdown_expect_repeats(struct call_breakdown *cells);
int call_breakdown_add(struct call_breakdown *cells, struct segment_call_key key, uint32_t regions,
                       const struct sum_row *row);

/* After the last thread's rows. */
void call_breakdown_finish(struct call_breakdown *cells);

void call_breakdown_clear(struct call_breakdown *cells);
