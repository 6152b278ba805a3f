/* summary.c - what every answer has, and the summary. */
#include "aggregatord/analysis/views/rows.h"

#include "aggregatord/analysis/figures/outliers.h"
#include "aggregatord/analysis/network/mpi_settings.h"
#include "aggregatord/analysis/notes/notes.h"
#include "aggregatord/analysis/notes/sampling.h"
#include "aggregatord/analysis/views/json.h"

// clang-format off
json_t *rows_heading(const struct analysis *analysis)
{
    const struct figures *figures = analysis->figures;
    json_t *coverage = OBJECT(
        {"world_size", count(figures->world_size)},
        {"ranks_expected", count(figures->ranks_expected)},
        {"ranks_seen", count(figures->ranks_seen)},
        {"ranks_selected", count(figures->group.ranks)},
        {"ranks_sampled", count(sampling_count_ranks(figures))},
        {"nodes", count(figures->node_count)},
        {"covered_s", real(fmax(figures->group.wall_s, 0))},
        {"paused_s", real(figures->group.paused_s)},
        {"region", figures->region ? count(figures->region) : json_null()},
        {"window_start_s", real(figures->caps.window_start_s)},
        {"cap", text(cap_name(figures->caps.reached))},
        {"max_time_s", real(figures->caps.max_time_s)},
        {"max_bytes", rounded(figures->caps.max_bytes)},
        {"start_after_s", real(figures->caps.start_after_s)});
    return OBJECT(
        {"job", text(figures->job)},
        {"state", text(run_state_name(figures->state))},
        {"user", text(figures->user)},
        {"label", text(figures->label)},
        {"library", text(figures->library)},
        {"network_settings", settings_of(figures)},
        {"notes", notes_of(figures, analysis->whole, analysis->carrier)},
        {"coverage", coverage});
}

static json_t *finding_row(const void *context, size_t index)
{
    const struct finding *finding = (const struct finding *)context + index;
    const struct sentence sentence = finding_text(finding);
    return OBJECT(
        {"kind", text(finding->kind)},
        {"cause", text(finding->cause)},
        {"text", text(sentence.text)},
        {"advice", text(finding->advice.text)},
        {"cost_s", real(finding->cost_s)});
}

struct outlier_list {
    const struct figures *figures;
    const struct outliers *outliers;
};

static json_t *outlier_json(const void *context, size_t index)
{
    const struct outlier_list *list = context;
    const struct figures *figures = list->figures;
    const struct outlier *outlier = &list->outliers->rows[index];
    const bool of_rank = list->outliers == &figures->outlier_ranks;
    return OBJECT(
        {"rank", of_rank ? count(outlier->rank->rank) : json_null()},
        {"node", text(figures->nodes[outlier->rank->node].name)},
        {"program", text(figures->programs[outlier->rank->program].name)},
        {"outlier", text(outlier_side_name(outlier->side))},
        {"compute_s", real(outlier->compute_s)},
        {"median_compute_s", real(outlier->median_s)});
}

static json_t *outliers_json(const struct figures *figures, const struct outliers *outliers)
{
    const struct outlier_list list = {figures, outliers};
    return OBJECT(
        {"count", figures->group.slowest ? count(outliers->count) : json_null()},
        {"top", array_of(&list, outliers_listed(outliers), outlier_json)});
}

json_t *rows_summary(const struct analysis *analysis)
{
    const struct figures *figures = analysis->figures;
    const struct group_figures *group = &figures->group;
    struct findings findings;
    struct error err;
    if (findings_of(figures, analysis->whole, analysis->fine, &findings, &err) != 0)
        return NULL;
    json_t *summary = OBJECT(
        {"elapsed_s", real(figures->elapsed_s)},
        {"startup_s", real(figures->startup_s)},
        GROUP_FIELDS(group),
        {"node_sent_bytes_per_s", real(group->sent_bytes_per_s / (double)figures->node_count)},
        {"slowest_node", text(group->slowest ? figures->nodes[group->slowest->node].name : NULL)},
        {"slowest_compute_s", real(group->slowest_compute_s)},
        {"load_balance_over_time", real(timeline_balance(analysis->fine, group))},
        {"balance_interval_s", real(timeline_resolution_s(analysis->fine, group))},
        {"load_balance_between_nodes", real(figures->balance_between_nodes)},
        {"load_balance_within_nodes", real(figures->balance_within_nodes)},
        {"communication_efficiency", real(group->communication_efficiency)},
        {"parallel_efficiency", real(group->parallel_efficiency)},
        {"interconnect", text(analysis->carrier->name)},
        {"interconnect_reason", text(analysis->carrier->reason.text)},
        {"verdict", text(findings.verdict.text)},
        {"wait_reason", text(figures->waits.reason)},
        {"wait_samples", figures->waits.reason ? json_null() : count(figures->waits.sampled_calls)},
        {"clock_error_s", real(figures->waits.clock_error_s)},
        {"overhead_pct", real(group->overhead_pct)});
    return OBJECT(
        {"summary", summary},
        {"outlier_ranks", outliers_json(figures, &figures->outlier_ranks)},
        {"outlier_nodes", outliers_json(figures, &figures->outlier_nodes)},
        {"findings", array_of(findings.rows, findings.count, finding_row)});
}
// clang-format on
