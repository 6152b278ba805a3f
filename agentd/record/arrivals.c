#include "agentd/record/arrivals.h"

#include "agentd/base/wire_table.h"
#include "proto/function.h"

#include <math.h>

static uint32_t rarity_of(const struct arrivals_copy *arrivals, const struct segment_arrival *row)
{
    if (row->span_ticks >= arrivals->threshold_ticks)
        return 0;
    const double halvings = log2((double)arrivals->threshold_ticks / (double)row->span_ticks);
    return (uint32_t)fmin(round(halvings * ARRIVAL_RARITY_STEPS), ARRIVAL_RARITY_LIMIT - 1);
}

/* Differences wrap, as they do when a reader adds them up. */
static void fill_rows(Wire__Arrivals *table, const struct record_source *source)
{
    uint64_t previous_ns = source->origin_ns;
    size_t at = 0;
    for (uint32_t member = 0; member < source->rank_count; member++) {
        const struct rank *rank = source->ranks[member];
        for (uint32_t i = 0; i < rank->arrivals.count; i++, at++) {
            const struct segment_arrival *row = &rank->arrivals.rows[i];
            const uint64_t start_ns = rank_instant_ns(rank, row->start_ticks);
            const uint64_t end_ns = rank_instant_ns(rank, row->end_ticks);
            table->member[at] = member;
            table->meeting[at] = row->meeting;
            table->party[at] = row->party;
            table->function[at] = row->function < FUNCTION_ID_LIMIT ? row->function : FUNCTION_NONE;
            table->flags[at] = row->flags % ARRIVAL_FLAG_LIMIT;
            table->rarity[at] = rarity_of(&rank->arrivals, row);
            table->step_ns[at] = (int64_t)(start_ns - previous_ns);
            table->duration_ns[at] = end_ns > start_ns ? end_ns - start_ns : 0;
            table->posted_before_ns[at] =
                (int64_t)(start_ns - rank_instant_ns(rank, row->posted_ticks));
            if (row->held_from_ticks && row->held_from_ticks < row->held_until_ticks) {
                const uint64_t freed_ns = rank_instant_ns(rank, row->held_until_ticks);
                table->held_ns[at] = freed_ns - rank_instant_ns(rank, row->held_from_ticks);
                table->freed_before_ns[at] = (int64_t)(start_ns - freed_ns);
            }
            previous_ns = start_ns;
        }
    }
}

int record_arrivals_fill(Wire__Detail *detail, const struct record_source *source)
{
    size_t rows = 0;
    for (size_t i = 0; i < source->rank_count; i++)
        rows += source->ranks[i]->arrivals.count;
    if (rows == 0 || source->cut.extent != RECORD_WHOLE)
        return 0;
    detail->arrivals = columns_create(&wire__arrivals__descriptor, rows);
    if (!detail->arrivals)
        return -1;
    fill_rows(detail->arrivals, source);
    return 0;
}
