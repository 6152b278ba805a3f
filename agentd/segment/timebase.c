#include "agentd/segment/timebase.h"

#include "common/saturating.h"

#include <stdbool.h>

#define SHORTEST_INTERVAL_NS (2 * NS_PER_MS)

/* Past this, one clock ran while the other stood still, as in a suspended machine. */
static const double LARGEST_DRIFT = 0.01;

void timebase_start(struct node_timebase *timebase)
{
    *timebase = (struct node_timebase){.latest = ticks_read_mark()};
    while (timebase->measured.ns == 0) {
        nanosleep(&(struct timespec){.tv_nsec = SHORTEST_INTERVAL_NS}, NULL);
        timebase_refine(timebase, ticks_read_mark());
    }
}

static double rate_of(struct clock_pair interval)
{
    return (double)interval.ns / (double)max_u64(interval.ticks, 1);
}

static bool add_if_alike(struct clock_pair *sum, struct clock_pair interval)
{
    const double ratio = rate_of(*sum) / rate_of(interval);
    if (ratio < 1 - LARGEST_DRIFT || ratio > 1 + LARGEST_DRIFT)
        return false;
    sum->ns += interval.ns;
    sum->ticks += interval.ticks;
    return true;
}

/* One interval whose rate disagrees with the running sum is an outlier. If the next interval agrees
 * with the outlier, the sum was wrong, and is replaced. */
void timebase_refine(struct node_timebase *timebase, struct ticks_mark now)
{
    struct clock_pair interval = ticks_between(timebase->latest, now);
    if (interval.ns < SHORTEST_INTERVAL_NS)
        return;
    const struct clock_pair outlier = timebase->outlier;
    timebase->latest = now;
    timebase->outlier = (struct clock_pair){0};
    if (add_if_alike(&timebase->measured, interval))
        return;
    if (timebase->measured.ns == 0 || (outlier.ns && add_if_alike(&interval, outlier)))
        timebase->measured = interval;
    else
        timebase->outlier = interval;
}

double timebase_ns_per_tick(const struct node_timebase *timebase, enum ticks_source source)
{
    return source == TICKS_CPU ? rate_of(timebase->measured) : 1;
}
