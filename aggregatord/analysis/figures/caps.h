/* caps.h - which part of the ranks' lives was collected, and why no more. */
#pragma once

#include "aggregatord/analysis/model/figures.h"

#include <math.h>

struct cap_figures caps_of(const struct figures *figures);

/* "time" or "bytes"; NULL for none. */
const char *cap_name(uint32_t cap);

/* False while the rank waits out --start-after or --start-paused, and if it ended before that. */
static inline bool window_has_opened(const struct rank_figures *rank)
{
    return rank->wall_s > 0 || (rank->skipped_s == 0 && rank->paused_s == 0 && !rank->cap);
}

static inline bool is_collected(const struct group_figures *group)
{
    return !isnan(group->wall_s);
}

/* Whether the figures are of less than the ranks' time between MPI_Init and MPI_Finalize. */
static inline bool caps_leave_time_out(const struct figures *figures)
{
    return figures->group.capped_ranks > 0 || figures->caps.window_start_s > 0 ||
           figures->group.paused_s > 0;
}
