/* call_breakdown.h - a rank's calls by site, communicator, size and regions at once, over all its
 * threads.
 */
#pragma once

#include "agentd/segment/row_cost.h"
#include "agentd/segment/sum_table.h"
#include "common/key_index.h"
#include "proto/segment.h"

struct cell {
    struct segment_call_key key;
    uint32_t regions;
    uint64_t calls;
    uint64_t time_ns;
    uint64_t bytes;
};

static inline struct cost cell_cost(const struct cell *cell)
{
    return (struct cost){cell->time_ns, cell->bytes, cell->calls};
}

struct cells {
    struct cell *rows;
    size_t used;
    size_t capacity;
    bool lacks_keys; /* some calls found no room for theirs, here or in the hook */
    bool merges;     /* one thread's rows hardly repeat, so they are spared the index */
    struct key_index index;
};

/* Before a thread's rows, unless it is the first. Returns -1 when out of memory, as does the next.
 */
int cells_expect_repeats(struct cells *cells);
int cells_add(struct cells *cells, struct segment_call_key key, uint32_t regions,
              const struct tally_row *row);

/* After the last thread's rows. */
void cells_finish(struct cells *cells);

void cells_clear(struct cells *cells);
