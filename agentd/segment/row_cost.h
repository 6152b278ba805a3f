/* row_cost.h - which rows keep their keys when a table has too many. */
#pragma once

#include <stdint.h>

struct row_cost {
    uint64_t time_ns;
    uint64_t bytes;
    uint64_t calls;
};

/* For qsort: the costliest first. */
static inline int row_cost_order(struct row_cost a, struct row_cost b)
{
    if (a.time_ns != b.time_ns)
        return a.time_ns < b.time_ns ? 1 : -1;
    if (a.bytes != b.bytes)
        return a.bytes < b.bytes ? 1 : -1;
    return (a.calls < b.calls) - (a.calls > b.calls);
}
