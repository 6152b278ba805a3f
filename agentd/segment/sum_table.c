#include "agentd/segment/sum_table.h"

#include "agentd/segment/row_cost.h"
#include "common/array.h"
#include "common/saturating.h"

#include <stdlib.h>

/* Most ranks call so few functions that their many rows never need sorting. */
enum { ROWS_SEARCHED = 24 };
enum { FIRST_ROWS = 32 };

static void add_row(struct sum_row *sum, const struct sum_row *row)
{
    sum->count = saturating_sum(sum->count, row->count);
    sum->time_ns = saturating_sum(sum->time_ns, row->time_ns);
    sum->sent_bytes = saturating_sum(sum->sent_bytes, row->sent_bytes);
    sum->received_bytes = saturating_sum(sum->received_bytes, row->received_bytes);
}

int sum_table_add(struct sum_table *sums, struct sum_row row)
{
    for (size_t i = 0; i < min_u64(sums->used, ROWS_SEARCHED); i++) {
        if (sums->rows[i].key == row.key) {
            add_row(&sums->rows[i], &row);
            return 0;
        }
    }
    if (sums->used == sums->capacity) {
        if (!ARRAY_RESERVE(sums->rows, sums->capacity, FIRST_ROWS))
            return -1;
        sums->capacity = array_capacity(sums->capacity + FIRST_ROWS);
    }
    sums->rows[sums->used++] = row;
    return 0;
}

static int by_key(const void *left, const void *right)
{
    const struct sum_row *a = left, *b = right;
    return (a->key > b->key) - (a->key < b->key);
}

static int costliest_first(const void *left, const void *right)
{
    const struct sum_row *a = left, *b = right;
    const int order = row_cost_order((struct row_cost){a->time_ns, a->sent_bytes, a->count},
                                     (struct row_cost){b->time_ns, b->sent_bytes, b->count});
    return order ? order : by_key(a, b);
}

static void sum_by_key(struct sum_table *sums)
{
    qsort(sums->rows, sums->used, sizeof *sums->rows, by_key);
    size_t kept = 0;
    for (size_t i = 0; i < sums->used; i++) {
        const struct sum_row row = sums->rows[i];
        if (kept == 0 || sums->rows[kept - 1].key != row.key)
            sums->rows[kept++] = (struct sum_row){.key = row.key};
        add_row(&sums->rows[kept - 1], &row);
    }
    sums->used = kept;
}

void sum_table_merge(struct sum_table *sums, size_t most, uint32_t other_key)
{
    if (sums->used == 0)
        return;
    sum_by_key(sums);
    const size_t keyed = sums->used - (sums->rows[sums->used - 1].key == other_key);
    if (keyed <= most)
        return;
    qsort(sums->rows, keyed, sizeof *sums->rows, costliest_first);
    for (size_t i = most; i < keyed; i++)
        sums->rows[i].key = other_key;
    sum_by_key(sums);
}

void sum_table_clear(struct sum_table *sums)
{
    free(sums->rows);
    *sums = (struct sum_table){0};
}
