/* rows.h - what the file of a view needs, and the columns that several views share.
 *
 * A view lists its columns once, in a macro that takes X. Each is X(key, value, heading, unit,
 * presence), of which the last three may be left off. Given AS_FIELD the list makes a row of the
 * answer, and given AS_COLUMN it makes the table's columns. clang-format is turned off around such
 * lists and the views themselves, which it would run together. */
#pragma once

#include "aggregatord/analysis/figures/breakdowns.h"
#include "aggregatord/analysis/findings/findings.h"
#include "aggregatord/analysis/network/identify.h"
#include "aggregatord/analysis/views/json.h"
#include "aggregatord/analysis/views/view.h"

struct analysis {
    const struct figures *figures;
    const struct figures *whole;              /* without the filter */
    const struct timeline *fine;              /* NULL for a view that needs no timeline */
    const struct identified_network *network; /* likewise */
    const struct breakdowns *breakdowns;      /* NULL for a view that needs none */
    size_t most_sites;                        /* as in the request */
};

/* The keys that every answer has, in a new object; NULL when out of memory. */
json_t *rows_heading(const struct analysis *analysis);

/* The array alone, since two views have it. */
json_t *rows_program_peers(const struct figures *figures);

/* A frame of a call path. */
struct path_frame;
json_t *rows_frame(const struct path_frame *frame);

// clang-format off
#define AS_COLUMN(name, value, ...) COLUMN(name, __VA_ARGS__)

/* The program's files are on the user's side, so aggctl fills in the first three. */
#define PLACE_COLUMNS(X, module, build_id, offset) \
    X("caller", json_null()),                      \
    X("file", json_null()),                        \
    X("line", json_null()),                        \
    X("module", text(module)),                     \
    X("build_id", text(build_id)),                 \
    X("offset", (module) ? count((offset) & INT64_MAX) : json_null())

#define OPENMP_COLUMNS(X, openmp)                                                             \
    X("serial_s", real((openmp).serial_s), "Serial", UNIT_SECONDS, SHOW_IF_KNOWN),            \
    X("parallel_s", real((openmp).parallel_s)),                                               \
    X("openmp_imbalance_s", real((openmp).imbalance_s), "Idle", UNIT_SECONDS, SHOW_IF_KNOWN), \
    X("openmp_threads", rounded((openmp).threads), "Threads", UNIT_COUNT, SHOW_IF_VARIED)

#define SPLIT_COLUMNS(X, split)                                                         \
    X("wait_s", real((split).wait_s), "Wait", UNIT_SECONDS, SHOW_IF_KNOWN),             \
    X("transfer_s", real((split).transfer_s), "Transfer", UNIT_SECONDS, SHOW_IF_KNOWN), \
    X("unclassified_s", real((split).unclassified_s), "Unclassified", UNIT_SECONDS, SHOW_IF_NONZERO),                                  \
    X("file_s", real((split).file_s), "File", UNIT_SECONDS, SHOW_IF_NONZERO)

#define GROUP_TIME_COLUMNS(X, group)                                   \
    X("wall_s", real((group)->wall_s), "Wall", UNIT_SECONDS),          \
    X("mpi_s", real((group)->mpi_s), "MPI", UNIT_SECONDS),             \
    X("compute_s", real((group)->compute_s), "Compute", UNIT_SECONDS), \
    X("mpi_pct", real((group)->mpi_pct), "In MPI", UNIT_PERCENT)

#define GROUP_SPREAD_COLUMNS(X, group)                    \
    END_COLUMNS(X, "compute_", &(group)->compute_spread), \
    END_COLUMNS(X, "mpi_", &(group)->mpi_spread)

#define GROUP_COLUMNS(X, group)                                                          \
    GROUP_TIME_COLUMNS(X, group),                                                        \
    OPENMP_COLUMNS(X, (group)->openmp),                                                  \
    SPLIT_COLUMNS(X, (group)->split),                                                    \
    X("load_balance", real((group)->load_balance), "Balance", UNIT_RATIO),               \
    X("slowest_rank", slowest_rank(group), "Slowest", UNIT_NUMBER),                      \
    GROUP_SPREAD_COLUMNS(X, group),                                                      \
    X("calls", if_collected(group, (group)->calls)),                                     \
    X("collective_calls", collective_calls(group)),                                      \
    X("sent_bytes", if_collected(group, (group)->sent_bytes), "Sent", UNIT_BYTES),       \
    X("on_node_bytes", if_collected(group, (group)->routes.on_node_bytes)),              \
    X("off_node_bytes", if_collected(group, (group)->routes.off_node_bytes), "Off node", \
      UNIT_BYTES, SHOW_IF_NONZERO),                                                      \
    X("unrouted_bytes", if_collected(group, (group)->routes.unrouted_bytes)),            \
    X("sent_bytes_per_s", real((group)->sent_bytes_per_s), "Throughput", UNIT_RATE)

/* For the text's second table. */
#define EXTREMES(prefix, heading, mean_key)                                                        \
    COLUMN(prefix "min_s", heading, UNIT_SECONDS), COLUMN(prefix "min_rank", "Rank", UNIT_NUMBER), \
    COLUMN(mean_key, "Mean", UNIT_SECONDS),                                                        \
    COLUMN(prefix "max_s", "Max", UNIT_SECONDS), COLUMN(prefix "max_rank", "Rank", UNIT_NUMBER)

/* The arguments are the columns that tell the rows apart. */
#define EXTREMES_OF_CALLERS(...)                                              \
    .extremes_caption = "Time of one rank, among those that made such calls", \
    .extremes = COLUMNS(__VA_ARGS__, COLUMN("ranks", "Ranks", UNIT_COUNT),    \
                        EXTREMES("", "Min", "mean_s"))

#define PAGE_TIME                                                                              \
    COLUMN("calls", "Calls", UNIT_COUNT), COLUMN("time_s", "Time of all ranks", UNIT_SECONDS), \
    COLUMN("mpi_time_pct", "Of MPI", UNIT_PERCENT)
#define PAGE_LONGEST COLUMN("max_s", "Longest in one rank", UNIT_RANK_SECONDS)
// clang-format on
