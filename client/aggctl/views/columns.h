/* columns.h - the columns of each table in docs/reference/api.md. Text drops the last ones first.
 */
#pragma once

#include "client/aggctl/text/table.h"

extern const struct column summary_columns[];
extern const struct column finding_columns[];
extern const struct column function_columns[];
extern const struct column rank_columns[];
extern const struct column late_rank_columns[];
extern const struct column node_columns[];
extern const struct column node_interconnect_columns[];
extern const struct column port_columns[];
extern const struct column program_columns[];
extern const struct column region_columns[];
extern const struct column interconnect_columns[];
extern const struct column summed_peer_columns[];
extern const struct column setting_columns[];
extern const struct column peer_columns[];
extern const struct column timeline_columns[];
extern const struct column job_columns[];
extern const struct column scheduler_columns[];
extern const struct column run_columns[];
extern const struct column agent_columns[];
extern const struct column site_columns[];
extern const struct column size_columns[];
extern const struct column communicator_columns[];
extern const struct column hang_columns[];
extern const struct column heatmap_columns[];
extern const struct column matrix_columns[];
extern const struct column throughput_columns[];

/* For text alone. */
extern const struct column site_text[];
extern const struct column size_text[];
extern const struct column communicator_text[];
extern const struct column hang_text[];
extern const struct column function_extremes[];
extern const struct column site_extremes[];
extern const struct column size_extremes[];
extern const struct column communicator_extremes[];
extern const struct column node_extremes[];
extern const struct column program_extremes[];
extern const struct column region_extremes[];
extern const struct column sender_figures[];
extern const struct column spread_columns[];

// clang-format off
#define END_KEYS(prefix)                                 \
    {.key = prefix "min_s"}, {.key = prefix "min_rank"}, \
    {.key = prefix "max_s"}, {.key = prefix "max_rank"}
#define TIME_SPREAD_KEYS {.key = "ranks"}, {.key = "mean_s"}, END_KEYS("")
#define GROUP_SPREAD_KEYS END_KEYS("compute_"), END_KEYS("mpi_")
// clang-format on
