#include "client/hook/segment/window.h"

#include "client/hook/base/timebase.h"
#include "client/hook/segment/rows.h"

static struct {
    struct segment_window planned;
    const struct segment_control *control;
    struct segment_marks *marks;
} state;

void window_plan(struct segment *segment, bool paused)
{
    const struct caps *caps = &segment->identity.caps;
    uint64_t from = timebase_after(segment->identity.init_end_ticks, caps->start_after_ns);
    state.control = &segment->control;
    state.marks = &segment->marks;
    state.marks->pause = stopwatch_set(0, 0, paused);
    state.planned = (struct segment_window){.from_ticks = from, .until_ticks = TICKS_NEVER};
    if (caps->max_time_ns) {
        state.planned.until_ticks = timebase_after(from, caps->max_time_ns);
        state.planned.cap = SEGMENT_CAP_TIME;
    }
}

void window_pause(uint64_t at_ticks, bool paused)
{
    const uint64_t from = state.planned.from_ticks;
    if (paused)
        SEGMENT_SET(state.marks->paused_at_ticks, at_ticks);
    SEGMENT_SET(state.marks->pause,
                stopwatch_set(state.marks->pause, at_ticks > from ? at_ticks - from : 0, paused));
}

bool window_is_paused(void)
{
    return stopwatch_runs(LOAD_ACQUIRE(state.marks->pause));
}

void window_end(uint64_t at_ticks)
{
    const struct segment_stop none = {0};
    if (at_ticks >=
        segment_clocks_at(state.planned, none, state.marks->pause, at_ticks).window.until_ticks)
        return;
    STORE_RELAXED(state.planned.cap, SEGMENT_CAP_NONE);
    STORE_RELAXED(state.planned.until_ticks, at_ticks);
}

struct segment_window window_planned(void)
{
    return (struct segment_window){.from_ticks = state.planned.from_ticks,
                                   .until_ticks = LOAD_RELAXED(state.planned.until_ticks),
                                   .cap = LOAD_RELAXED(state.planned.cap)};
}

struct segment_clocks window_clocks(uint64_t ticks)
{
    const struct segment_stop stop = {.at_ticks = LOAD_RELAXED(state.control->stop.at_ticks)};
    return segment_clocks_at(window_planned(), stop, LOAD_ACQUIRE(state.marks->pause), ticks);
}

struct segment_window window_in_force(void)
{
    return window_clocks(timebase_now()).window;
}
