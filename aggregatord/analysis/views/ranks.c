/* ranks.c - the view of ranks. */
#include "aggregatord/analysis/views/rows.h"

#include "aggregatord/analysis/figures/functions.h"
#include "aggregatord/analysis/figures/outliers.h"

// clang-format off
#define RANK_COLUMNS(X)                                                                          \
    X("rank", count(rank->rank), "Rank", UNIT_NUMBER),                                           \
    X("node", text(figures->nodes[rank->node].name), "Node", UNIT_TEXT),                         \
    X("program", text(figures->programs[rank->program].name), "Program", UNIT_TEXT,              \
      SHOW_IF_VARIED),                                                                           \
    X("state", text(run_state_name(rank->state)), "State", UNIT_TEXT, SHOW_IF_VARIED),           \
    X("cap", text(cap_name(rank->cap)), "Cap", UNIT_TEXT, SHOW_IF_VARIED),                       \
    X("wall_s", of_window(rank, real(rank->wall_s)), "Wall", UNIT_SECONDS),                      \
    X("mpi_s", of_window(rank, real(rank->mpi_s)), "MPI", UNIT_SECONDS),                         \
    X("compute_s", of_window(rank, real(rank->compute_s)), "Compute", UNIT_SECONDS),             \
    X("mpi_pct", real(rank->mpi_pct), "In MPI", UNIT_PERCENT),                                   \
    X("outlier", text(outlier_side_name(rank->outlier)), "Outlier", UNIT_TEXT, SHOW_IF_KNOWN),   \
    OPENMP_COLUMNS(X, rank->openmp),                                                             \
    X("paused_s", real(rank->paused_s), "Paused", UNIT_SECONDS, SHOW_IF_NONZERO),                \
    X("wait_s", of_window(rank, real(rank->split.wait_s)), "Wait", UNIT_SECONDS, SHOW_IF_KNOWN), \
    X("transfer_s", of_window(rank, real(rank->split.transfer_s))),                              \
    X("unclassified_s", of_window(rank, real(rank->split.unclassified_s))),                      \
    X("file_s", of_window(rank, real(rank->split.file_s))),                                      \
    X("caused_wait_s", of_window(rank, real(rank->caused_wait_s))),                              \
    X("in_call", rank->in_call ? text(function_row(rank->in_call).name) : json_null(),           \
      "In call", UNIT_ID, SHOW_IF_KNOWN),                                                        \
    X("in_call_s", real(rank->in_call_s), "For", UNIT_SECONDS, SHOW_IF_KNOWN),                   \
    X("calls", of_window(rank, count(rank->calls))),                                             \
    X("sent_bytes", of_window(rank, count(rank->sent_bytes)), "Sent", UNIT_BYTES),               \
    X("received_bytes", of_window(rank, count(rank->received_bytes)), "Received", UNIT_BYTES),   \
    X("cpu_s", real(rank->cpu_s), "CPU", UNIT_SECONDS),                                          \
    X("peak_rss_bytes", rank->peak_rss_bytes ? count(rank->peak_rss_bytes) : json_null(),        \
      "Memory", UNIT_BYTES),                                                                     \
    X("idle_s", isnan(rank->counters.blocked_s) ? json_null() : real(rank->blocked.idle_s)),     \
    X("suspended_s", real(rank->suspended_s), "Stopped", UNIT_SECONDS, SHOW_IF_NONZERO)

static const char *const spread_keys[] = {
    "wall_s", "compute_s", "mpi_s", "mpi_pct", "wait_s", "calls", "sent_bytes", "received_bytes",
    "cpu_s", "peak_rss_bytes", "serial_s", "parallel_s", "openmp_imbalance_s"};
// clang-format on

/* Takes the value. */
static json_t *of_window(const struct rank_figures *rank, json_t *value)
{
    if (window_has_opened(rank))
        return value;
    json_decref(value);
    return json_null();
}

static json_t *rank_json(const void *context, size_t index)
{
    const struct figures *figures = context;
    const struct rank_figures *rank = &figures->ranks[index];
    return OBJECT(RANK_COLUMNS(AS_FIELD));
}

static struct spread spread_of_key(const struct figures *figures, const json_t *rows,
                                   const char *key)
{
    struct spread spread = {0};
    for (size_t r = 0; r < json_array_size(rows); r++) {
        const json_t *value = json_object_get(json_array_get(rows, r), key);
        if (json_is_number(value))
            spread_add(&spread, json_number_value(value), figures->ranks[r].rank);
    }
    return spread;
}

static json_t *rank_spreads(const struct figures *figures, const json_t *rows)
{
    struct field fields[sizeof spread_keys / sizeof *spread_keys];
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) {
        const struct spread spread = spread_of_key(figures, rows, spread_keys[i]);
        fields[i] = (struct field){spread_keys[i], spread_object(&spread)};
    }
    return object_of(fields, sizeof fields / sizeof *fields);
}

static json_t *build_ranks(const struct analysis *analysis)
{
    const struct figures *figures = analysis->figures;
    json_t *rows = array_of(figures, figures->group.ranks, rank_json);
    return OBJECT({"ranks", rows}, {"rank_spreads", rank_spreads(figures, rows)});
}

// clang-format off
const struct view ranks_view = {
    "ranks", "ranks rank_spreads", build_ranks,
    .tables = VIEW_TABLES({
        "ranks", COLUMNS(RANK_COLUMNS(AS_COLUMN)),
        .order = "rank node program state cap wall_s compute_s mpi_s mpi_pct openmp_threads "
                 "serial_s parallel_s openmp_imbalance_s",
        .text = {"Ranks; the slowest is the one that computes longest", .slowest_first = true,
                 .charted_key = "compute_s", .extremes_caption = "Over all of these ranks",
                 .spreads_key = "rank_spreads"}}),
};
// clang-format on
