#include "aggregatord/analysis/waits/estimate.h"

#include "proto/function.h"

#include <math.h>

/* The kept calls may fall short of the measured time by so many standard errors. What is missing
 * beyond that was spent in calls of another kind. */
#define PLAUSIBLE_ERRORS 2.0

/* False if it does not count: it has no time of its own, or other calls stand for it. */
static bool put_together(const struct participant *rows, size_t count, struct kept_call *call)
{
    const double duration_s = rows->end_s - rows->start_s;
    double least_s = 0, most_s = 0;
    uint16_t rarity = 0;
    *call = (struct kept_call){.function = rows->function};
    for (const struct participant *row = rows; row < rows + count; row++) {
        if (row->match == MATCH_LOST)
            return false;
        if (row->least_wait_s > least_s) {
            least_s = row->least_wait_s;
            call->awaited_rank = row->awaited_rank;
        }
        const bool open = row->match == MATCH_UNKNOWN || row->flags & ARRIVAL_PARTIAL;
        most_s = fmax(most_s, open ? duration_s : row->most_wait_s);
        rarity = row->rarity > rarity ? row->rarity : rarity;
    }
    most_s = fmin(most_s, duration_s);
    least_s = fmin(least_s, most_s);
    call->weight = exp2((double)rarity / ARRIVAL_RARITY_STEPS);
    call->split = (struct time_split){least_s, duration_s - most_s, most_s - least_s, 0};
    return rows->function != FUNCTION_NONE && duration_s > 0;
}

size_t estimate_list_calls(const struct participant *rows, size_t count, struct kept_call *calls)
{
    size_t listed = 0;
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && rows[end].flags & ARRIVAL_SAME_CALL;)
            end++;
        listed += put_together(rows + first, end - first, &calls[listed]);
    }
    return listed;
}

struct time_split estimate_fit(struct kept_call *calls, size_t count, uint32_t function,
                               double time_s, bool is_whole)
{
    double sure_s = 0, drawn_s = 0, variance = 0;
    for (const struct kept_call *call = calls; call < calls + count; call++) {
        const double stands_s = call->weight * time_split_sum(call->split);
        if (call->function != function)
            continue;
        *(call->weight > 1 ? &drawn_s : &sure_s) += stands_s;
        variance += (1 - 1 / call->weight) * stands_s * stands_s;
    }
    const double plausible_s = drawn_s + (is_whole ? PLAUSIBLE_ERRORS * sqrt(variance) : 0);
    const double sure_scale = sure_s > time_s ? time_s / sure_s : 1;
    const double drawn_scale =
        drawn_s > 0 ? fmin(fmax(time_s - sure_s, 0), plausible_s) / drawn_s : 0;
    struct time_split split = {0};
    for (struct kept_call *call = calls; call < calls + count; call++) {
        if (call->function != function)
            continue;
        call->weight *= call->weight > 1 ? drawn_scale : sure_scale;
        time_split_add(&split, time_split_scaled(call->split, call->weight));
    }
    return time_split_within(split, time_s);
}
