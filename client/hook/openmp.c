#include "client/hook/openmp.h"

#include "client/hook/base/settings.h"
#include "client/hook/base/timebase.h"
#include "client/hook/segment/rows.h"
#include "client/hook/segment/window.h"
#include "client/preload/openmp_link.h"

#include <unistd.h>

#pragma weak mpiwatch_openmp_follow

#define LOAD(word) __atomic_load_n(&(word), __ATOMIC_ACQUIRE)

static const struct segment *shared;

static bool is_disabled(void)
{
    struct settings settings;
    settings_read(&settings, environ);
    return settings.disabled;
}

static uint64_t window_ticks(void)
{
    return window_clocks(timebase_now()).window_ticks;
}

/* A call is in progress only when some other thread asks. */
static uint64_t mpi_ticks(void)
{
    const struct segment *segment = LOAD(shared);
    const struct segment_activity *activity = &segment->threads[0].activity;
    uint64_t ticks = LOAD(activity->totals.ticks);
    const uint64_t start = LOAD(activity->call_start_ticks);
    if (!start)
        return ticks;
    if (LOAD(activity->carried_start_ticks) == start)
        ticks += LOAD(activity->carried_ticks);
    const uint64_t now = timebase_now(), changed = LOAD(segment->marks.changed_ticks);
    const struct segment_clocks clocks = window_clocks(now);
    const uint64_t since = start > changed ? start : changed;
    return ticks + (clocks.paused ? 0 : segment_window_overlap(&clocks.window, since, now));
}

const struct openmp_host mpiwatch_openmp_host = {SEGMENT_VERSION, is_disabled, window_ticks,
                                                 mpi_ticks, tally_back};

void openmp_share(struct segment *segment)
{
    __atomic_store_n(&shared, segment, __ATOMIC_RELEASE);
    if (mpiwatch_openmp_follow)
        mpiwatch_openmp_follow(segment);
}
