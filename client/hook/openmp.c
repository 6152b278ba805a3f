#include "client/hook/openmp.h"

#include "client/hook/base/settings.h"
#include "client/hook/base/timebase.h"
#include "client/hook/segment/rows.h"
#include "client/hook/segment/window.h"
#include "client/preload/openmp_link.h"

#pragma weak mpiwatch_openmp_follow

static const struct segment *shared;

static uint64_t window_ticks(void)
{
    return window_clocks(timebase_now()).window_ticks;
}

/* A call is in progress only when some other thread asks. */
static uint64_t mpi_ticks(void)
{
    const struct segment *segment = LOAD_ACQUIRE(shared);
    const struct segment_activity *activity = &segment->threads[0].activity;
    uint64_t ticks = LOAD_ACQUIRE(activity->totals.ticks);
    const uint64_t start = LOAD_ACQUIRE(activity->call_start_ticks);
    if (!start)
        return ticks;
    if (LOAD_ACQUIRE(activity->carried_start_ticks) == start)
        ticks += LOAD_ACQUIRE(activity->carried_ticks);
    const uint64_t now = timebase_now(), changed = LOAD_ACQUIRE(segment->marks.changed_ticks);
    const struct segment_clocks clocks = window_clocks(now);
    const uint64_t since = max_u64(start, changed);
    return ticks + (clocks.paused ? 0 : segment_window_overlap(&clocks.window, since, now));
}

const struct openmp_link mpiwatch_openmp_host = {SEGMENT_VERSION, settings_are_disabled,
                                                 window_ticks, mpi_ticks, rows_populate};

void openmp_share(struct segment *segment)
{
    STORE_RELEASE(shared, segment);
    if (mpiwatch_openmp_follow)
        mpiwatch_openmp_follow(segment);
}
