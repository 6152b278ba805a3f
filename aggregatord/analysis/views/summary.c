/* summary.c - what every answer has, and the summary. */
#include "aggregatord/analysis/views/rows.h"

#include "aggregatord/analysis/figures/blocked.h"
#include "aggregatord/analysis/figures/group.h"
#include "aggregatord/analysis/figures/outliers.h"
#include "aggregatord/analysis/network/mpi_settings.h"
#include "aggregatord/analysis/notes/notes.h"
#include "aggregatord/analysis/notes/sampling.h"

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
        {"suspended_s", real(figures->group.suspended_s)},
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
        {"network_settings", mpi_settings_of(figures)},
        {"notes", notes_of(figures, analysis->whole, analysis->network)},
        {"coverage", coverage});
}

static json_t *blamed_rank(const void *finding, size_t index)
{
    return count(((const struct finding *)finding)->ranks[index]);
}

static json_t *blamed_node(const void *finding, size_t index)
{
    return text(((const struct finding *)finding)->nodes[index]);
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
        {"cost_s", real(finding->cost_s)},
        {"ranks", array_of(finding, finding->rank_count, blamed_rank)},
        {"nodes", array_of(finding, finding->node_count, blamed_node)});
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

static json_t *build_summary(const struct analysis *analysis)
{
    const struct figures *figures = analysis->figures;
    const struct group_figures *group = &figures->group;
    const struct rank_figures *slowest = group->slowest;
    struct findings findings;
    struct error err;
    if (findings_of(figures, analysis->whole, &findings, &err) != 0)
        return NULL;
    json_t *summary = OBJECT(
        {"elapsed_s", real(figures->elapsed_s)},
        {"startup_s", real(figures->startup_s)},
        GROUP_COLUMNS(AS_FIELD, group),
        {"node_sent_bytes_per_s", real(group->sent_bytes_per_s / (double)figures->node_count)},
        {"slowest_node", text(group->slowest ? figures->nodes[group->slowest->node].name : NULL)},
        {"slowest_compute_s", real(group->slowest_compute_s)},
        {"slowest_core_wait_s",
         real(slowest ? blocked_over_window(slowest, slowest->counters.core_wait_s) : NAN)},
        {"slowest_cpu_s",
         real(slowest ? blocked_over_window(slowest, slowest->counters.main_cpu_s) : NAN)},
        {"load_balance_over_time", real(timeline_balance(analysis->fine, group))},
        {"balance_interval_s", real(timeline_resolution_s(analysis->fine, group))},
        {"load_balance_between_nodes", real(figures->balance_between_nodes)},
        {"load_balance_within_nodes", real(figures->balance_within_nodes)},
        {"communication_efficiency", real(group->communication_efficiency)},
        {"parallel_efficiency", real(group->parallel_efficiency)},
        {"interconnect", text(analysis->network->name)},
        {"interconnect_reason", text(analysis->network->reason.text)},
        {"verdict", text(findings.verdict.text)},
        {"wait_reason", text(figures->waits.reason)},
        {"wait_method", text(figures->waits.reason ? NULL : figures->waits.replayed ? "trace" : "sample")},
        {"wait_samples", figures->waits.reason || figures->waits.replayed ? json_null() : count(figures->waits.sampled_calls)},
        {"wait_error_s", real(figures->waits.wait_error_s)},
        {"clock_error_s", real(figures->waits.clock_error_s)},
        {"overhead_pct", real(group->overhead_pct)});
    return OBJECT(
        {"summary", summary},
        {"outlier_ranks", outliers_json(figures, &figures->outlier_ranks)},
        {"outlier_nodes", outliers_json(figures, &figures->outlier_nodes)},
        {"findings", array_of(findings.rows, findings.count, finding_row)});
}
// clang-format on

static json_t *gather_summary(json_t *report)
{
    return json_pack("[O]", report);
}

static json_t *gather_settings(json_t *report)
{
    json_t *rows = json_array();
    const char *name;
    json_t *value;
    json_object_foreach(json_object_get(report, "network_settings"), name, value)
        rows = array_with(rows, OBJECT({"name", json_string(name)}, {"value", json_incref(value)}));
    return rows;
}

/* The one record of its CSV, which also has keys that the API adds from the store. */
static const struct column summary_columns[] = {
    {.key = "job"},
    {.key = "run"},
    {.key = "runs"},
    {.key = "state"},
    {.key = "user"},
    {.key = "step"},
    {.key = "raw_job"},
    {.key = "base_job"},
    {.key = "array_task"},
    {.key = "job_name"},
    {.key = "account"},
    {.key = "partition"},
    {.key = "label"},
    {.key = "library"},
    {.key = "started_unix_s"},
    {.key = "coverage.world_size"},
    {.key = "coverage.ranks_expected"},
    {.key = "coverage.ranks_seen"},
    {.key = "coverage.ranks_selected"},
    {.key = "coverage.nodes"},
    {.key = "coverage.covered_s"},
    {.key = "coverage.paused_s"},
    {.key = "coverage.region"},
    {.key = "coverage.cap"},
    {.key = "coverage.window_start_s"},
    {.key = "coverage.max_time_s"},
    {.key = "coverage.max_bytes"},
    {.key = "coverage.start_after_s"},
    {.key = "coverage.collected_bytes"},
    {.key = "summary.elapsed_s"},
    {.key = "summary.startup_s"},
    {.key = "summary.wall_s"},
    {.key = "summary.mpi_s"},
    {.key = "summary.compute_s"},
    {.key = "summary.mpi_pct"},
    {.key = "summary.wait_s"},
    {.key = "summary.transfer_s"},
    {.key = "summary.unclassified_s"},
    {.key = "summary.file_s"},
    {.key = "summary.wait_method"},
    {.key = "summary.wait_reason"},
    {.key = "summary.wait_samples"},
    {.key = "summary.clock_error_s"},
    {.key = "summary.load_balance"},
    {.key = "summary.load_balance_over_time"},
    {.key = "summary.balance_interval_s"},
    {.key = "summary.load_balance_between_nodes"},
    {.key = "summary.load_balance_within_nodes"},
    {.key = "summary.communication_efficiency"},
    {.key = "summary.parallel_efficiency"},
    {.key = "summary.serial_s"},
    {.key = "summary.parallel_s"},
    {.key = "summary.openmp_imbalance_s"},
    {.key = "summary.openmp_threads"},
    {.key = "summary.slowest_rank"},
    {.key = "summary.slowest_node"},
    {.key = "summary.slowest_compute_s"},
    {.key = "summary.calls"},
    {.key = "summary.collective_calls"},
    {.key = "summary.sent_bytes"},
    {.key = "summary.on_node_bytes"},
    {.key = "summary.off_node_bytes"},
    {.key = "summary.unrouted_bytes"},
    {.key = "summary.sent_bytes_per_s"},
    {.key = "summary.node_sent_bytes_per_s"},
    {.key = "summary.interconnect"},
    {.key = "summary.interconnect_reason"},
    {.key = "summary.overhead_pct"},
    {.key = "summary.verdict"},
    {.key = "coverage.suspended_s"},
    {.key = "summary.slowest_core_wait_s"},
    {.key = "summary.slowest_cpu_s"},
    {0},
};

// clang-format off
const struct view summary_view = {
    "summary", "summary outlier_ranks outlier_nodes findings", build_summary,
    .needs = NEEDS_TIMELINE, .kept = KEPT_WITH_SUMMARY, .in_summary = true,
    .tables = VIEW_TABLES(
        {"summary", summary_columns, .gather = gather_summary},
        {"findings", .columns = COLUMNS({.key = "kind"}, {.key = "cost_s"}, {.key = "cause"},
                                        {.key = "text"})},
        /* Every answer has the settings, so a small view will do. */
        {"settings", COLUMNS(COLUMN("name", "Variable", UNIT_ID), COLUMN("value", "Value")),
         .gather = gather_settings, .request = "programs",
         .text.caption = "Settings that choose the network"}),
};
// clang-format on
