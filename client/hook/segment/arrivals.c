#include "client/hook/segment/arrivals.h"

#include "client/hook/segment/rows.h"

/* Each step of the threshold drops about a fifth of the rows. */
enum { THRESHOLD_PER_STEP = 4 };

void arrivals_open(struct arrivals_writer *arrivals, struct segment_arrivals *table,
                   uint32_t capacity, uint64_t threshold_ticks)
{
    const size_t bytes = offsetof(struct segment_arrivals, rows) + capacity * sizeof *table->rows;
    *arrivals = (struct arrivals_writer){.threshold_ticks = UINT64_MAX, .table = table};
    if (!capacity || !rows_populate(table, bytes))
        return;
    arrivals->capacity = capacity;
    arrivals->threshold_ticks = table->head.threshold_ticks = threshold_ticks;
}

static bool is_wanted(const struct arrivals_writer *arrivals, const struct segment_arrival *row)
{
    return arrivals_want(arrivals, row->span_ticks, row->phase);
}

static void thin(struct arrivals_writer *arrivals)
{
    struct segment_arrivals *table = arrivals->table;
    if (__builtin_add_overflow(arrivals->threshold_ticks,
                               arrivals->threshold_ticks / THRESHOLD_PER_STEP + 1,
                               &arrivals->threshold_ticks))
        arrivals->threshold_ticks = UINT64_MAX;
    SEGMENT_ADD(table->head.generation, 1);
    __atomic_thread_fence(__ATOMIC_RELEASE);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < table->head.used; i++) {
        if (is_wanted(arrivals, &table->rows[i]))
            table->rows[kept++] = table->rows[i];
    }
    table->head.used = kept;
    table->head.threshold_ticks = arrivals->threshold_ticks;
    SEGMENT_ADD(table->head.generation, 1);
}

void arrivals_add(struct arrivals_writer *arrivals, const struct segment_arrival *rows,
                  size_t count)
{
    struct segment_arrivals *table = arrivals->table;
    while (is_wanted(arrivals, rows) && arrivals->threshold_ticks != UINT64_MAX) {
        if (table->head.used + count <= arrivals->capacity) {
            for (size_t i = 0; i < count; i++)
                table->rows[table->head.used + i] = rows[i];
            SEGMENT_ADD(table->head.used, (uint32_t)count);
            return;
        }
        thin(arrivals);
    }
}
