/* sum_table.h - a rank's table of functions or of peers, summed over its threads. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct sum_row {
    uint32_t key;
    uint64_t count;
    uint64_t time_ns;
    uint64_t sent_bytes;
    uint64_t received_bytes;
};

struct sum_table {
    struct sum_row *rows;
    size_t used;
    size_t capacity; /* charged to the user, since merging lowers `used` and frees nothing */
};

/* Returns -1 when out of memory. */
int sum_table_add(struct sum_table *sums, struct sum_row row);

/* Leaves one row for each key, ascending. Only `most` keys keep theirs, by time, then bytes, then
 * count. The rest are summed under `other_key`, which must be the largest. */
void sum_table_merge(struct sum_table *sums, size_t most, uint32_t other_key);

void sum_table_clear(struct sum_table *sums);
