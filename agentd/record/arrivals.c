/* arrivals.c - a detail's table of the meetings that the ranks have kept. */
#include "agentd/record/tables.h"
#include "agentd/segment/read.h"
#include "common/saturating.h"
#include "proto/function.h"

#include <math.h>
#include <stdlib.h>

enum { ATTEMPTS = 3 };

/* The copy ends after its used rows. There is none if the table will not hold still. */
static struct table_copy read_arrivals(struct rank *rank)
{
    const uint32_t most = arrivals_allowed(rank->identity.ranks_expected);
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        struct segment_arrivals_head head, after;
        if (!SEGMENT_READ(rank->segment_fd, arrivals.head, &head, 1) || head.generation % 2)
            continue;
        head.used = (uint32_t)min_u64(head.used, most);
        const struct table_copy copy =
            tables_copy_segment(rank, offsetof(struct segment, arrivals),
                                offsetof(struct segment_arrivals, rows[head.used]));
        if (copy.data &&
            (head.used == 0 || (SEGMENT_READ(rank->segment_fd, arrivals.head, &after, 1) &&
                                after.generation == head.generation))) {
            *(struct segment_arrivals_head *)copy.data = head;
            return copy;
        }
        free(copy.data);
    }
    return (struct table_copy){0};
}

static uint32_t rarity_of(uint64_t threshold_ticks, const struct segment_arrival *row)
{
    if (row->span_ticks >= threshold_ticks)
        return 0;
    const double halvings = log2((double)threshold_ticks / (double)row->span_ticks);
    return (uint32_t)fmin(round(halvings * ARRIVAL_RARITY_STEPS), ARRIVAL_RARITY_LIMIT - 1);
}

/* Differences wrap, as they do when a reader adds them up. */
static void fill_rows(Wire__Arrivals *table, const struct record_draft *draft)
{
    const struct record_source *source = draft->source;
    uint64_t previous_ns = source->origin_ns;
    size_t at = 0;
    for (uint32_t member = 0; member < source->rank_count; member++) {
        const struct rank *rank = source->ranks[member];
        const struct segment_arrivals *arrivals = tables_copy_of(draft, member);
        for (uint32_t i = 0; arrivals && i < arrivals->head.used; i++, at++) {
            const struct segment_arrival *row = &arrivals->rows[i];
            const uint64_t start_ns = rank_instant_ns(rank, row->start_ticks);
            const uint64_t end_ns = rank_instant_ns(rank, row->end_ticks);
            table->member[at] = member;
            table->meeting[at] = row->meeting;
            table->party[at] = row->party;
            table->function[at] = row->function < FUNCTION_ID_LIMIT ? row->function : FUNCTION_NONE;
            table->flags[at] = row->flags % ARRIVAL_FLAG_LIMIT;
            table->rarity[at] = rarity_of(arrivals->head.threshold_ticks, row);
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

static void fill_arrivals(struct record_draft *draft)
{
    size_t rows = 0;
    for (size_t member = 0; member < draft->source->rank_count; member++) {
        const struct segment_arrivals *arrivals = tables_copy_of(draft, member);
        rows += arrivals ? arrivals->head.used : 0;
    }
    if (rows > 0)
        draft->detail->arrivals = wire_pool_table(&draft->pool, &wire__arrivals__descriptor, rows);
    if (draft->detail->arrivals)
        fill_rows(draft->detail->arrivals, draft);
}

const struct detail_table arrivals_table = {.read = read_arrivals, .fill = fill_arrivals};
