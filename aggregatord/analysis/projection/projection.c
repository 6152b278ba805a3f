#include "aggregatord/analysis/projection/projection.h"

#include "aggregatord/analysis/figures/group.h"
#include "aggregatord/analysis/findings/ending.h"
#include "aggregatord/analysis/model/part.h"
#include "aggregatord/analysis/projection/assumptions.h"
#include "aggregatord/analysis/projection/workload.h"
#include "aggregatord/analysis/views/json.h"
#include "aggregatord/analysis/views/rows.h"

static int check_times(const struct figures *figures, struct error *err)
{
    const struct group_figures *group = &figures->group;
    if (!(group->wall_s > 0))
        return error_set(err, "none of the run's time has been collected");
    for (size_t p = 0; p < figures->program_count; p++)
        if (group_delegates(&figures->programs[p].group))
            return error_set(err,
                             "in %s, other threads than the one that initialised MPI make most of "
                             "the calls, so its compute time is unknown",
                             mention(figures->programs[p].name).text);
    if (group->works_elsewhere)
        return error_set(err, "its main threads only communicate, so its compute time is unknown");
    if (group->paused_differently)
        return error_set(err, "the ranks' pauses differ, so their times cannot be compared");
    if (!group->slowest)
        return error_set(err, "too few of the ranks have a compute time to compare");
    if (!ending_is_undisturbed(figures, group->wall_s))
        return error_set(err, "its ranks spent %s %s",
                         units_duration(ending_aftermath_s(figures)).text,
                         ending_may_be_transfer(figures)
                             ? "either in one long transfer or hung"
                             : "in a hang or waiting for one that had died or was stopped");
    return 0;
}

/* Any rank that is left out may be the straggler, unless nobody is to wait for it. */
static int choose_ranks(struct projection *projection, struct model_rank *ranks, struct error *err)
{
    const struct figures *figures = projection->figures;
    const struct what_if *what_if = projection->what_if;
    uint32_t known = 0;
    const char *cursor = what_if->parts;
    for (size_t r = 0; r < figures->group.ranks; r++) {
        const struct rank_figures *rank = &figures->ranks[r];
        const bool is_known = !isnan(group_compared_s(&figures->group, rank));
        const bool is_chosen = what_if_applies_to(what_if, rank->rank);
        if (is_chosen && !is_known)
            return error_set(err, "rank %" PRIu32 " was heard of for under half of the run",
                             rank->rank);
        const double factor = is_chosen ? what_if_factor(what_if, rank->rank, &cursor) : 1;
        if (isnan(factor))
            return error_set(
                err,
                "rank %" PRIu32
                " was not sampled throughout, so its time in a function is unknown. Sample it "
                "with --hotspots, or change only the sampled ranks with --ranks",
                rank->rank);
        known += is_known;
        projection->chosen_ranks += is_chosen;
        ranks[r] = (struct model_rank){rank->program, is_chosen, factor};
    }
    if (what_if->rank_list &&
        projection->chosen_ranks < ranklist_count(&what_if->ranks, UINT32_MAX))
        return error_set(err,
                         "--ranks %s has ranks that were not collected; %" PRIu32
                         " were, from rank %" PRIu32 " to %" PRIu32,
                         mention(what_if->rank_list).text, figures->ranks_seen,
                         figures->ranks[0].rank, figures->ranks[figures->group.ranks - 1].rank);
    if (known < figures->world_size && !what_if->ignores_mpi)
        return error_set(err,
                         "the times of %s of its %s ranks are known, and any other may be the "
                         "slowest. Collect them all, or add --ignore-mpi for these alone",
                         units_count(known).text, units_count(figures->world_size).text);
    return 0;
}

static int add_forecast(struct projection *projection, struct model_rank *ranks, struct error *err)
{
    const struct figures *figures = projection->figures;
    const struct what_if *what_if = projection->what_if;
    struct workload *workload = workload_create(figures, err);
    if (!workload)
        return -1;
    projection->interval_s = workload->interval_s;
    const struct model_input input = {.rank_count = figures->group.ranks,
                                      .program_count = figures->program_count,
                                      .interval_count = workload->interval_count,
                                      .ranks = ranks,
                                      .compute_s = workload->compute_s,
                                      .wall_s = figures->group.wall_s,
                                      .turns_s = workload->turns_s,
                                      .balanced = what_if->balanced,
                                      .ignores_mpi = what_if->ignores_mpi};
    const int result = model_forecast(&input, &projection->forecast, err);
    projection->forecast.measured.wall_s = input.wall_s; /* to the last digit */
    free(workload);
    return result;
}

// clang-format off
#define SIDE_FIELDS(prefix, side)                                         \
    {prefix "wall_s", real((side).wall_s)},                               \
    {prefix "compute_s", real((side).compute_s)},                         \
    {prefix "imbalance_s", real((side).imbalance_s)},                     \
    {prefix "quick_wait_s", real((side).quick_wait_s)},                   \
    {prefix "communication_s", real((side).communication_s)},             \
    {prefix "slowest_rank", count(figures->ranks[(side).slowest].rank)},  \
    {prefix "slowest_compute_s", real((side).slowest_compute_s)}

static json_t *document_of(const struct projection *projection)
{
    const struct figures *figures = projection->figures;
    const struct forecast *forecast = &projection->forecast;
    json_t *document = rows_heading(&(struct analysis){.figures = figures, .whole = figures});
    json_t *keys = OBJECT(
        SIDE_FIELDS("", forecast->measured),
        SIDE_FIELDS("projected_", forecast->projected),
        {"least_wall_s", real(forecast->least_wall_s)},
        {"most_wall_s", real(forecast->most_wall_s)},
        {"speedup", real(ratio(forecast->measured.wall_s, forecast->projected.wall_s))},
        {"changed_ranks", count(projection->chosen_ranks)},
        {"phases", count(forecast->phases)},
        {"interval_s", real(projection->interval_s)},
        {"assumptions", assumptions_of(projection)});
    if (json_object_update_new(document, keys) == 0)
        return document;
    json_decref(document);
    return NULL;
}
// clang-format on

static enum report_status project(struct projection *projection, struct model_rank *ranks,
                                  json_t **document, struct error *err)
{
    if (check_times(projection->figures, err) != 0 || choose_ranks(projection, ranks, err) != 0) {
        error_describe(err, "cannot project this run: %s", err->text);
        return REPORT_NO_MATCH;
    }
    error_describe(err, "out of memory for the projection");
    if (add_forecast(projection, ranks, err) == 0)
        *document = document_of(projection);
    return *document ? REPORT_DONE : REPORT_FAILED;
}

enum report_status projection_build(const struct run *run, const struct what_if *what_if,
                                    json_t **document, struct error *err)
{
    *document = NULL;
    struct figures *figures = figures_create(run, NULL, err);
    struct projection projection = {.figures = figures, .what_if = what_if};
    struct model_rank *ranks;
    const bool ready = figures && ARENA_ROWS(&figures->arena, ranks, figures->group.ranks, err);
    const enum report_status status =
        ready ? project(&projection, ranks, document, err) : REPORT_FAILED;
    figures_destroy(figures);
    return status;
}
