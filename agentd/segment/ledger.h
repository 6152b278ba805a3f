/* ledger.h - takes a rank's stops out of the times in its segment. A NULL ledger has none. */
#pragma once

#include "proto/segment.h"

#include <stddef.h>

/* These two add up to the time between the moments. */
uint64_t ledger_stopped_ticks(const struct segment_suspension_ledger *ledger, uint64_t from_ticks,
                              uint64_t until_ticks);
uint64_t ledger_running_ticks(const struct segment_suspension_ledger *ledger, uint64_t from_ticks,
                              uint64_t until_ticks);

/* It must begin after the last one. */
void ledger_add(struct segment_suspension_ledger *ledger, uint64_t from_ticks,
                uint64_t until_ticks);

struct suspended_times {
    uint64_t window_ticks;
    uint64_t region_ticks[SEGMENT_REGIONS];
};

/* These book each stretch once, however often they see it. */
struct suspended_times ledger_follow_marks(struct segment_suspension_ledger *ledger,
                                           const struct segment_marks *marks,
                                           const struct segment_clocks *clocks, uint64_t at_ticks);
void ledger_follow_calls(struct segment_suspension_ledger *ledger, uint32_t thread,
                         const struct segment_stretches *calls);

/* Of a copy of the thread's rows. */
void ledger_correct_rows(const struct segment_suspension_ledger *ledger, uint32_t thread,
                         struct segment_call_row *rows, size_t count);
