#include "agentd/segment/sum_table.h"

#include "agentd/segment/row_cost.h"
#include "common/saturating.h"

#include <stdlib.h>

/* Most ranks call so few functions that their many rows never need sorting. */
enum { ROWS_SEARCHED = 24 };

static void add_row(struct tally_row *sum, const struct tally_row *row)
{
    sum->count = saturating_sum(sum->count, row->count);
    sum->time_ns = saturating_sum(sum->time_ns, row->time_ns);
    sum->sent_bytes = saturating_sum(sum->sent_bytes, row->sent_bytes);
    sum->received_bytes = saturating_sum(sum->received_bytes, row->received_bytes);
}

int tally_add(struct tally *tally, struct tally_row row)
{
    for (size_t i = 0; i < min_u64(tally->used, ROWS_SEARCHED); i++) {
        if (tally->rows[i].key == row.key) {
            add_row(&tally->rows[i], &row);
            return 0;
        }
    }
    if (tally->used == tally->capacity) {
        const size_t capacity = max_u64(2 * tally->capacity, 32);
        struct tally_row *rows = reallocarray(tally->rows, capacity, sizeof *rows);
        if (!rows)
            return -1;
        tally->rows = rows;
        tally->capacity = capacity;
    }
    tally->rows[tally->used++] = row;
    return 0;
}

static int by_key(const void *left, const void *right)
{
    const struct tally_row *a = left, *b = right;
    return (a->key > b->key) - (a->key < b->key);
}

static int costliest_first(const void *left, const void *right)
{
    const struct tally_row *a = left, *b = right;
    const int order = cost_order((struct cost){a->time_ns, a->sent_bytes, a->count},
                                 (struct cost){b->time_ns, b->sent_bytes, b->count});
    return order ? order : by_key(a, b);
}

static void sum_by_key(struct tally *tally)
{
    qsort(tally->rows, tally->used, sizeof *tally->rows, by_key);
    size_t kept = 0;
    for (size_t i = 0; i < tally->used; i++) {
        const struct tally_row row = tally->rows[i];
        if (kept == 0 || tally->rows[kept - 1].key != row.key)
            tally->rows[kept++] = (struct tally_row){.key = row.key};
        add_row(&tally->rows[kept - 1], &row);
    }
    tally->used = kept;
}

void tally_merge(struct tally *tally, size_t most, uint32_t other_key)
{
    if (tally->used == 0)
        return;
    sum_by_key(tally);
    const size_t keyed = tally->used - (tally->rows[tally->used - 1].key == other_key);
    if (keyed <= most)
        return;
    qsort(tally->rows, keyed, sizeof *tally->rows, costliest_first);
    for (size_t i = most; i < keyed; i++)
        tally->rows[i].key = other_key;
    sum_by_key(tally);
}

void tally_clear(struct tally *tally)
{
    free(tally->rows);
    *tally = (struct tally){0};
}
