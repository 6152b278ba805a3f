/* ranks.c - the views of ranks and of functions. */
#include "aggregatord/analysis/views/rows.h"

#include "aggregatord/analysis/figures/functions.h"
#include "aggregatord/analysis/figures/outliers.h"
#include "aggregatord/analysis/views/json.h"

// clang-format off
static json_t *function_json(const void *context, size_t index)
{
    const struct function_figures *function = (const struct function_figures *)context + index;
    return OBJECT(
        {"name", text(function->name)},
        {"class", text(function_class_name(function->id))},
        {"calls", count(function->calls)},
        {"time_s", real(function->time_s)},
        {"mpi_time_pct", real(function->mpi_time_pct)},
        TIME_SPREAD_FIELDS(&function->spread),
        SPLIT_FIELDS(function->split),
        {"sent_bytes", count(function->sent_bytes)},
        {"received_bytes", count(function->received_bytes)});
}

static json_t *rank_json(const void *context, size_t index)
{
    const struct figures *figures = context;
    const struct rank_figures *rank = &figures->ranks[index];
    return OBJECT(
        {"rank", count(rank->rank)},
        {"node", text(figures->nodes[rank->node].name)},
        {"program", text(figures->programs[rank->program].name)},
        {"state", text(run_state_name(rank->state))},
        {"cap", text(cap_name(rank->cap))},
        {"wall_s", of_window(rank, real(rank->wall_s))},
        {"mpi_s", of_window(rank, real(rank->mpi_s))},
        {"compute_s", of_window(rank, real(rank->compute_s))},
        {"mpi_pct", real(rank->mpi_pct)},
        {"outlier", text(outlier_side_name(rank->outlier))},
        OPENMP_FIELDS(rank->openmp),
        {"paused_s", real(rank->paused_s)},
        {"wait_s", of_window(rank, real(rank->split.wait_s))},
        {"transfer_s", of_window(rank, real(rank->split.transfer_s))},
        {"unclassified_s", of_window(rank, real(rank->split.unclassified_s))},
        {"caused_wait_s", of_window(rank, real(rank->caused_wait_s))},
        {"in_call", rank->in_call ? text(function_row(rank->in_call).name) : json_null()},
        {"in_call_s", real(rank->in_call_s)},
        {"calls", of_window(rank, count(rank->calls))},
        {"sent_bytes", of_window(rank, count(rank->sent_bytes))},
        {"received_bytes", of_window(rank, count(rank->received_bytes))},
        {"cpu_s", real(rank->cpu_s)},
        {"peak_rss_bytes", rank->peak_rss_bytes ? count(rank->peak_rss_bytes) : json_null()});
}
// clang-format on

json_t *rows_functions(const struct analysis *analysis)
{
    const struct figures *figures = analysis->figures;
    return OBJECT(
        {"functions", array_of(figures->functions, figures->function_count, function_json)});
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
    static const char *const keys[] = {"wall_s",
                                       "compute_s",
                                       "mpi_s",
                                       "mpi_pct",
                                       "wait_s",
                                       "calls",
                                       "sent_bytes",
                                       "received_bytes",
                                       "cpu_s",
                                       "peak_rss_bytes",
                                       "serial_s",
                                       "parallel_s",
                                       "openmp_imbalance_s"};
    json_t *spreads = json_object();
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
        const struct spread spread = spread_of_key(figures, rows, keys[i]);
        if (json_object_set_new(spreads, keys[i], spread_object(&spread)) != 0) {
            json_decref(spreads);
            return NULL;
        }
    }
    return spreads;
}

json_t *rows_ranks(const struct analysis *analysis)
{
    const struct figures *figures = analysis->figures;
    json_t *rows = array_of(figures, figures->group.ranks, rank_json);
    return OBJECT({"ranks", rows}, {"rank_spreads", rank_spreads(figures, rows)});
}
