#include "aggregatord/analysis/figures/caps.h"

#include "aggregatord/analysis/model/membership.h"

const char *cap_name(uint32_t cap)
{
    return cap == WIRE__CAP__CAP_TIME ? "time" : cap == WIRE__CAP__CAP_BYTES ? "bytes" : NULL;
}

/* Nodes may have different ceilings. Zero stands for none. */
static double tightest(double so_far, double next)
{
    return next > 0 ? fmin(so_far, next) : so_far;
}

struct cap_figures caps_of(const struct figures *figures)
{
    struct cap_figures caps = {
        .max_time_s = NAN, .max_bytes = NAN, .start_after_s = NAN, .window_start_s = NAN};
    double shortest_s = INFINITY;
    for (size_t r = 0; r < figures->group.ranks; r++) {
        const struct rank_figures *rank = &figures->ranks[r];
        const Wire__Launch *launch = part_rank_detail(rank->member)->launch;
        caps.max_time_s = tightest(caps.max_time_s, seconds_of(launch->max_time_ns));
        caps.max_bytes = tightest(caps.max_bytes, (double)launch->max_bytes);
        caps.start_after_s = tightest(caps.start_after_s, seconds_of(launch->start_after_ns));
        if (window_has_opened(rank))
            caps.window_start_s = fmin(caps.window_start_s, rank->skipped_s);
        if (rank->cap && rank->collected_s < shortest_s) {
            shortest_s = rank->collected_s;
            caps.reached = rank->cap;
        }
    }
    return caps;
}
