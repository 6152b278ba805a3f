/* columns_calls.c - the tables of sites, sizes, communicators and hangs, and those of extremes. */
#include "client/aggctl/views/columns.h"

// clang-format off
#define PLACE_KEYS                                                           \
    {.key = "caller"}, {.key = "file"}, {.key = "line"}, {.key = "module"}, \
    {.key = "build_id"}, {.key = "offset"}

#define AMOUNT_KEYS                                                                 \
    {.key = "calls"}, {.key = "time_s"}, {.key = "mpi_time_pct"}, {.key = "bytes"}, \
    TIME_SPREAD_KEYS

#define EXTREME_COLUMNS(prefix, heading, mean_key)              \
    {prefix "min_s", heading, UNIT_SECONDS, SHOW_ALWAYS},       \
    {prefix "min_rank", "Rank", UNIT_NUMBER, SHOW_ALWAYS},      \
    {mean_key, "Mean", UNIT_SECONDS, SHOW_ALWAYS},              \
    {prefix "max_s", "Max", UNIT_SECONDS, SHOW_ALWAYS},         \
    {prefix "max_rank", "Rank", UNIT_NUMBER, SHOW_ALWAYS}

#define TIME_EXTREMES                            \
    {"ranks", "Ranks", UNIT_COUNT, SHOW_ALWAYS}, \
    EXTREME_COLUMNS("", "Min", "mean_s")

#define GROUP_EXTREMES                                       \
    EXTREME_COLUMNS("compute_", "Compute min", "compute_s"), \
    EXTREME_COLUMNS("mpi_", "MPI min", "mpi_s")

const struct column site_columns[] = {{.key = "function"}, PLACE_KEYS, AMOUNT_KEYS, {0}};

const struct column size_columns[] = {
    {.key = "function"}, {.key = "from_bytes"}, {.key = "under_bytes"}, {.key = "calls_pct"},
    AMOUNT_KEYS, {0},
};

const struct column communicator_columns[] = {
    {.key = "id"}, {.key = "name"}, {.key = "size"}, AMOUNT_KEYS, {0},
};

const struct column hang_columns[] = {
    {.key = "odd"}, {.key = "ranks"}, {.key = "rank_list"}, {.key = "first_node"}, {.key = "where"},
    {.key = "function"}, PLACE_KEYS, {.key = "communicator"}, {.key = "communicator_id"},
    {.key = "communicator_size"}, {.key = "mean_s"}, END_KEYS(""), {.key = "waits_for"},
    {.key = "waits_for_any"}, {.key = "waits_for_more"}, {0},
};
// clang-format on

const struct column site_text[] = {
    {"function", "Function", UNIT_ID, SHOW_ALWAYS},
    {"caller_label", "Caller", UNIT_TEXT, SHOW_IF_KNOWN},
    {"place", "Place", UNIT_TEXT, SHOW_ALWAYS},
    {"calls", "Calls", UNIT_COUNT, SHOW_ALWAYS},
    {"time_s", "Time", UNIT_SECONDS, SHOW_ALWAYS},
    {"mpi_time_pct", "Of MPI", UNIT_PERCENT, SHOW_ALWAYS},
    {"bytes", "Sent+recv", UNIT_BYTES, SHOW_IF_NONZERO},
    {0},
};

const struct column size_text[] = {
    {"function", "Function", UNIT_ID, SHOW_ALWAYS},
    {"from", "From", UNIT_FIGURE, SHOW_ALWAYS},
    {"under", "Under", UNIT_FIGURE, SHOW_ALWAYS},
    {"calls", "Calls", UNIT_COUNT, SHOW_ALWAYS},
    {"time_s", "Time", UNIT_SECONDS, SHOW_ALWAYS},
    {"bytes", "Sent+recv", UNIT_BYTES, SHOW_ALWAYS},
    {0},
};

const struct column communicator_text[] = {
    {"label", "Communicator", UNIT_TEXT, SHOW_ALWAYS},
    {"size", "Size", UNIT_COUNT, SHOW_ALWAYS},
    {"calls", "Calls", UNIT_COUNT, SHOW_ALWAYS},
    {"time_s", "Time", UNIT_SECONDS, SHOW_ALWAYS},
    {"mpi_time_pct", "Of MPI", UNIT_PERCENT, SHOW_ALWAYS},
    {"bytes", "Sent+recv", UNIT_BYTES, SHOW_ALWAYS},
    {0},
};

const struct column hang_text[] = {
    {"mark", "", UNIT_TEXT, SHOW_IF_VARIED},
    {"ranks", "Ranks", UNIT_COUNT, SHOW_ALWAYS},
    {"rank_list", "Which", UNIT_TEXT, SHOW_ALWAYS},
    {"call", "In", UNIT_ID, SHOW_ALWAYS},
    {"site", "Site", UNIT_TEXT, SHOW_IF_KNOWN},
    {"min_s", "For", UNIT_SECONDS, SHOW_ALWAYS},
    {"awaited", "Waits for", UNIT_TEXT, SHOW_IF_KNOWN},
    {"label", "Communicator", UNIT_TEXT, SHOW_IF_KNOWN},
    {0},
};

const struct column function_extremes[] = {
    {"name", "Function", UNIT_ID, SHOW_ALWAYS},
    TIME_EXTREMES,
    {0},
};

const struct column site_extremes[] = {
    {"function", "Function", UNIT_ID, SHOW_ALWAYS},
    {"caller_label", "Caller", UNIT_TEXT, SHOW_IF_KNOWN},
    {"place", "Place", UNIT_TEXT, SHOW_ALWAYS},
    TIME_EXTREMES,
    {0},
};

const struct column size_extremes[] = {
    {"function", "Function", UNIT_ID, SHOW_ALWAYS},
    {"from", "From", UNIT_FIGURE, SHOW_ALWAYS},
    TIME_EXTREMES,
    {0},
};

const struct column communicator_extremes[] = {
    {"label", "Communicator", UNIT_TEXT, SHOW_ALWAYS},
    TIME_EXTREMES,
    {0},
};

const struct column node_extremes[] = {
    {"node", "Node", UNIT_TEXT, SHOW_ALWAYS},
    GROUP_EXTREMES,
    {0},
};

const struct column program_extremes[] = {
    {"program", "Program", UNIT_TEXT, SHOW_ALWAYS},
    GROUP_EXTREMES,
    {0},
};

const struct column region_extremes[] = {
    {"region", "Region", UNIT_NUMBER, SHOW_ALWAYS},
    GROUP_EXTREMES,
    {0},
};

const struct column sender_figures[] = {
    {"peers", "Peers", UNIT_COUNT, SHOW_ALWAYS},
    {"messages", "Messages", UNIT_COUNT, SHOW_ALWAYS},
    {"bytes", "Sent", UNIT_BYTES, SHOW_ALWAYS},
    {0},
};

const struct column spread_columns[] = {
    {"figure", "Figure", UNIT_TEXT, SHOW_ALWAYS},
    {"min", "Min", UNIT_FIGURE, SHOW_ALWAYS},
    {"min_rank", "Rank", UNIT_NUMBER, SHOW_ALWAYS},
    {"mean", "Mean", UNIT_FIGURE, SHOW_ALWAYS},
    {"max", "Max", UNIT_FIGURE, SHOW_ALWAYS},
    {"max_rank", "Rank", UNIT_NUMBER, SHOW_ALWAYS},
    {0},
};
