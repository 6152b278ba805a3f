/* functions.c - the view of MPI functions. */
#include "aggregatord/analysis/views/rows.h"

#include "aggregatord/analysis/figures/functions.h"

// clang-format off
#define FUNCTION_COLUMNS(X)                                                       \
    X("name", text(function->name), "Function", UNIT_ID),                         \
    X("class", text(function_class_name(function->id))),                          \
    X("calls", count(function->calls), "Calls", UNIT_COUNT),                      \
    X("time_s", real(function->time_s), "Time of all ranks", UNIT_SECONDS),       \
    X("mpi_time_pct", real(function->mpi_time_pct), "Of MPI time", UNIT_PERCENT), \
    TIME_SPREAD_COLUMNS(X, &function->spread),                                    \
    SPLIT_COLUMNS(X, function->split),                                            \
    X("sent_bytes", count(function->sent_bytes), "Sent", UNIT_BYTES),             \
    X("received_bytes", count(function->received_bytes), "Received", UNIT_BYTES)
// clang-format on

static json_t *function_json(const void *context, size_t index)
{
    const struct function_figures *function = (const struct function_figures *)context + index;
    return OBJECT(FUNCTION_COLUMNS(AS_FIELD));
}

static json_t *build_functions(const struct analysis *analysis)
{
    const struct figures *figures = analysis->figures;
    return OBJECT(
        {"functions", array_of(figures->functions, figures->function_count, function_json)});
}

// clang-format off
const struct view functions_view = {
    "functions", "functions", build_functions, .kept = KEPT_WITH_SUMMARY, .in_summary = true,
    .tables = VIEW_TABLES({
        "functions", COLUMNS(FUNCTION_COLUMNS(AS_COLUMN)),
        .order = "name class calls time_s mpi_time_pct wait_s transfer_s unclassified_s sent_bytes "
                 "received_bytes",
        .text = {"Functions, summed over ranks",
                 EXTREMES_OF_CALLERS(COLUMN("name", "Function", UNIT_ID))},
        .page = {"Functions", "Sums over ranks.", .barred_key = "time_s", COLUMNS(
            COLUMN("name", "Function"), PAGE_TIME, COLUMN("wait_s", "Wait", UNIT_SECONDS),
            COLUMN("transfer_s", "Transfer", UNIT_SECONDS),
            COLUMN("file_s", "File", UNIT_SECONDS, SHOW_IF_NONZERO),
            COLUMN("unclassified_s", "Unclassified", UNIT_SECONDS, SHOW_IF_NONZERO), PAGE_LONGEST,
            COLUMN("sent_bytes", "Sent", UNIT_BYTES),
            COLUMN("received_bytes", "Received", UNIT_BYTES))}}),
};
// clang-format on
