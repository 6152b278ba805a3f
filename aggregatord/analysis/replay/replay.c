/* replay.c - the passes over a trace: a survey, one for the clocks if there are several, and the
 * split. */
#include "aggregatord/analysis/replay/replay.h"

#include "aggregatord/analysis/replay/clocks.h"
#include "aggregatord/analysis/replay/split.h"
#include "aggregatord/analysis/replay/survey.h"
#include "aggregatord/analysis/replay/sweep.h"
#include "aggregatord/analysis/replay/tallies.h"

enum { HELD_EVENTS = REPLAY_TABLE_ROWS, HELD_EVENTS_PER_LANE = 32, EXACT_WORK = 1 << 24 };

static void fit_clocks(struct replay *replay)
{
    replay->fits_clocks = true;
    sweep_create(replay);
    while (!replay->failed && sweep_horizon_ns(replay->sweep) != NEVER_NS)
        sweep_step(replay->sweep);
    sweep_destroy(replay->sweep);
    replay->fits_clocks = false;
    clocks_fit(replay->clocks);
    clocks_settle(replay->clocks);
}

static struct replayed *run_passes(struct replay *replay)
{
    survey_run(replay);
    if (replay->failed)
        return NULL;
    replay->clock_count = clocks_settle(replay->clocks);
    if (replay->clock_count > 1)
        fit_clocks(replay);
    struct replay_options *options = &replay->options;
    if (!options->held_events)
        options->held_events = HELD_EVENTS + HELD_EVENTS_PER_LANE * replay->lane_count;
    options->exact_work =
        options->exact_work ? min_u64(options->exact_work, SATURATING_MAX) : EXACT_WORK;
    const struct replay_visitor *visitor = replay->visitor;
    if (replay->failed || !(replay->tallies = tallies_create(replay)) ||
        (visitor && visitor->begin &&
         visitor->begin(visitor->context, replay->totals.span_ns, replay->totals.origin_unix_ns,
                        &replay->err) != 0))
        return NULL;
    if (sweep_create(replay) && !replay->failed)
        split_run(replay);
    sweep_destroy(replay->sweep);
    return replay->failed ? NULL : tallies_result(replay->tallies);
}

struct replayed *replay_run(const struct trace_source *source, const struct replay_options *options,
                            const struct replay_visitor *visitor, struct error *err)
{
    struct replay replay = {
        .source = source,
        .options = options ? *options : (struct replay_options){0},
        .visitor = visitor,
        .totals = {source->world_size, .bytes = source->bytes, .damaged = source->damaged}};
    struct replayed *result = run_passes(&replay);
    if (!result)
        *err = replay.err;
    tallies_destroy(replay.tallies);
    survey_release(&replay);
    return result;
}
