#include "client/aggctl/views/columns.h"

/* clang-format would run the rows together. */
// clang-format off
#define SPLIT_COLUMNS                                \
    {"wait_s", "Wait", UNIT_SECONDS, SHOW_IF_KNOWN}, \
    {.key = "transfer_s"},                           \
    {.key = "unclassified_s"}
// clang-format on

const struct column summary_columns[] = {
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
    {0},
};

const struct column finding_columns[] = {
    {.key = "kind"}, {.key = "cost_s"}, {.key = "cause"}, {.key = "text"}, {0},
};

const struct column function_columns[] = {
    {"name", "Function", UNIT_ID, SHOW_ALWAYS},
    {.key = "class"},
    {"calls", "Calls", UNIT_COUNT, SHOW_ALWAYS},
    {"time_s", "Time of all ranks", UNIT_SECONDS, SHOW_ALWAYS},
    {"mpi_time_pct", "Of MPI time", UNIT_PERCENT, SHOW_ALWAYS},
    {"wait_s", "Wait", UNIT_SECONDS, SHOW_IF_KNOWN},
    {"transfer_s", "Transfer", UNIT_SECONDS, SHOW_IF_KNOWN},
    {.key = "unclassified_s"},
    {"sent_bytes", "Sent", UNIT_BYTES, SHOW_ALWAYS},
    {"received_bytes", "Received", UNIT_BYTES, SHOW_ALWAYS},
    TIME_SPREAD_KEYS,
    {0},
};

// clang-format off
#define OPENMP_COLUMNS                                            \
    {"openmp_threads", "Threads", UNIT_COUNT, SHOW_IF_VARIED},    \
    {"serial_s", "Serial", UNIT_SECONDS, SHOW_IF_KNOWN},          \
    {.key = "parallel_s"},                                        \
    {"openmp_imbalance_s", "Idle", UNIT_SECONDS, SHOW_IF_KNOWN}
// clang-format on

const struct column rank_columns[] = {
    {"rank", "Rank", UNIT_NUMBER, SHOW_ALWAYS},
    {"node", "Node", UNIT_TEXT, SHOW_ALWAYS},
    {"program", "Program", UNIT_TEXT, SHOW_IF_VARIED},
    {"state", "State", UNIT_TEXT, SHOW_IF_VARIED},
    {"cap", "Cap", UNIT_TEXT, SHOW_IF_VARIED},
    {"wall_s", "Wall", UNIT_SECONDS, SHOW_ALWAYS},
    {"compute_s", "Compute", UNIT_SECONDS, SHOW_ALWAYS},
    {"mpi_s", "MPI", UNIT_SECONDS, SHOW_ALWAYS},
    {"mpi_pct", "In MPI", UNIT_PERCENT, SHOW_ALWAYS},
    OPENMP_COLUMNS,
    {"outlier", "Outlier", UNIT_TEXT, SHOW_IF_KNOWN},
    {"paused_s", "Paused", UNIT_SECONDS, SHOW_IF_NONZERO},
    SPLIT_COLUMNS,
    {.key = "caused_wait_s"},
    {"in_call", "In call", UNIT_ID, SHOW_IF_KNOWN},
    {"in_call_s", "For", UNIT_SECONDS, SHOW_IF_KNOWN},
    {.key = "calls"},
    {"sent_bytes", "Sent", UNIT_BYTES, SHOW_ALWAYS},
    {"received_bytes", "Received", UNIT_BYTES, SHOW_ALWAYS},
    {"cpu_s", "CPU", UNIT_SECONDS, SHOW_ALWAYS},
    {"peak_rss_bytes", "Memory", UNIT_BYTES, SHOW_ALWAYS},
    {0},
};

/* clang-format would run the rows of these together. */
// clang-format off
#define GROUP_COUNT_COLUMNS      \
    {.key = "calls"},            \
    {.key = "collective_calls"}, \
    {.key = "on_node_bytes"},    \
    {.key = "unrouted_bytes"}

#define TRAFFIC_COLUMNS                                      \
    {"tx_bytes", "Sent", UNIT_BYTES, SHOW_ALWAYS},           \
    {"rx_bytes", "Received", UNIT_BYTES, SHOW_ALWAYS},       \
    {"tx_bytes_per_s", "Mean", UNIT_RATE, SHOW_ALWAYS},      \
    {"peak_tx_bytes_per_s", "Peak", UNIT_RATE, SHOW_ALWAYS}, \
    {"utilization", "Utilisation", UNIT_RATIO, SHOW_ALWAYS}, \
    {"errors", "Errors", UNIT_COUNT, SHOW_IF_NONZERO},       \
    {"xmit_wait", "Xmit wait", UNIT_COUNT, SHOW_IF_NONZERO}, \
    {"link_bytes_per_s", "Link", UNIT_RATE, SHOW_IF_KNOWN}
// clang-format on

const struct column late_rank_columns[] = {
    {"rank", "Rank", UNIT_NUMBER, SHOW_ALWAYS},
    {"node", "Node", UNIT_TEXT, SHOW_ALWAYS},
    {"program", "Program", UNIT_TEXT, SHOW_IF_VARIED},
    {"caused_wait_s", "Others waited", UNIT_SECONDS, SHOW_ALWAYS},
    {"wait_pct", "Of all waiting", UNIT_PERCENT, SHOW_ALWAYS},
    {"last_pct", "Came last in", UNIT_PERCENT, SHOW_ALWAYS},
    {0},
};

const struct column node_columns[] = {
    {"node", "Node", UNIT_TEXT, SHOW_ALWAYS},
    {"ranks", "Ranks", UNIT_COUNT, SHOW_ALWAYS},
    {.key = "wall_s"},
    {"compute_s", "Compute", UNIT_SECONDS, SHOW_ALWAYS},
    {"mpi_s", "MPI", UNIT_SECONDS, SHOW_ALWAYS},
    {"mpi_pct", "In MPI", UNIT_PERCENT, SHOW_ALWAYS},
    SPLIT_COLUMNS,
    OPENMP_COLUMNS,
    {"load_balance", "Balance", UNIT_RATIO, SHOW_ALWAYS},
    {.key = "slowest_rank"},
    {"sent_bytes", "Sent", UNIT_BYTES, SHOW_ALWAYS},
    {"sent_bytes_per_s", "Throughput", UNIT_RATE, SHOW_ALWAYS},
    {"off_node_bytes", "Off node", UNIT_BYTES, SHOW_IF_NONZERO},
    GROUP_COUNT_COLUMNS,
    {"outlier", "Outlier", UNIT_TEXT, SHOW_IF_KNOWN},
    {"shared", "Shared", UNIT_YES_NO, SHOW_IF_NONZERO},
    GROUP_SPREAD_KEYS,
    {0},
};

const struct column node_interconnect_columns[] = {
    {"node", "Node", UNIT_TEXT, SHOW_ALWAYS},
    {"kind", "Interconnect", UNIT_ID, SHOW_ALWAYS},
    TRAFFIC_COLUMNS,
    {0},
};

const struct column port_columns[] = {
    {"node", "Node", UNIT_TEXT, SHOW_ALWAYS},
    {"name", "Port", UNIT_TEXT, SHOW_ALWAYS},
    {"kind", "Kind", UNIT_ID, SHOW_ALWAYS},
    TRAFFIC_COLUMNS,
    {0},
};

const struct column program_columns[] = {
    {"program", "Program", UNIT_TEXT, SHOW_ALWAYS},
    {.key = "executable"},
    {"ranks", "Ranks", UNIT_COUNT, SHOW_ALWAYS},
    {"wall_s", "Wall", UNIT_SECONDS, SHOW_ALWAYS},
    {"compute_s", "Compute", UNIT_SECONDS, SHOW_ALWAYS},
    {"mpi_s", "MPI", UNIT_SECONDS, SHOW_ALWAYS},
    {"mpi_pct", "In MPI", UNIT_PERCENT, SHOW_ALWAYS},
    SPLIT_COLUMNS,
    OPENMP_COLUMNS,
    {"load_balance", "Balance", UNIT_RATIO, SHOW_ALWAYS},
    {.key = "load_balance_over_time"},
    {"slowest_rank", "Slowest", UNIT_NUMBER, SHOW_ALWAYS},
    {"sent_bytes", "Sent", UNIT_BYTES, SHOW_ALWAYS},
    {"sent_bytes_per_s", "Throughput", UNIT_RATE, SHOW_ALWAYS},
    {.key = "off_node_bytes"},
    GROUP_COUNT_COLUMNS,
    GROUP_SPREAD_KEYS,
    {0},
};

const struct column region_columns[] = {
    {"region", "Region", UNIT_NUMBER, SHOW_ALWAYS},
    {"ranks", "Ranks", UNIT_COUNT, SHOW_ALWAYS},
    {"entries", "Entries", UNIT_COUNT, SHOW_ALWAYS},
    {"wall_s", "Wall", UNIT_SECONDS, SHOW_ALWAYS},
    {"compute_s", "Compute", UNIT_SECONDS, SHOW_ALWAYS},
    {"mpi_s", "MPI", UNIT_SECONDS, SHOW_ALWAYS},
    {.key = "mpi_pct"},
    {"load_balance", "Balance", UNIT_RATIO, SHOW_ALWAYS},
    {.key = "slowest_rank"},
    {"calls", "Calls", UNIT_COUNT, SHOW_ALWAYS},
    {"sent_bytes", "Sent", UNIT_BYTES, SHOW_ALWAYS},
    {"received_bytes", "Received", UNIT_BYTES, SHOW_ALWAYS},
    GROUP_SPREAD_KEYS,
    {0},
};

const struct column summed_peer_columns[] = {
    {"from", "From", UNIT_TEXT, SHOW_ALWAYS},
    {"to", "To", UNIT_TEXT, SHOW_ALWAYS},
    {"messages", "Messages", UNIT_COUNT, SHOW_ALWAYS},
    {"bytes", "Sent", UNIT_BYTES, SHOW_ALWAYS},
    {0},
};

const struct column interconnect_columns[] = {
    {"kind", "Interconnect", UNIT_ID, SHOW_ALWAYS},
    TRAFFIC_COLUMNS,
    {0},
};

const struct column setting_columns[] = {
    {"name", "Variable", UNIT_ID, SHOW_ALWAYS},
    {"value", "Value", UNIT_TEXT, SHOW_ALWAYS},
    {0},
};

const struct column peer_columns[] = {
    {"from", "From", UNIT_NUMBER, SHOW_ALWAYS},
    {"to", "To", UNIT_NUMBER, SHOW_ALWAYS},
    {"messages", "Messages", UNIT_COUNT, SHOW_ALWAYS},
    {"bytes", "Sent", UNIT_BYTES, SHOW_ALWAYS},
    {0},
};

const struct column timeline_columns[] = {
    {"start_s", "From", UNIT_SECONDS, SHOW_ALWAYS},
    {"end_s", "To", UNIT_SECONDS, SHOW_ALWAYS},
    {"ranks", "Ranks", UNIT_COUNT, SHOW_IF_VARIED},
    {"mpi_pct", "In MPI", UNIT_PERCENT, SHOW_ALWAYS},
    {"load_balance", "Balance", UNIT_RATIO, SHOW_ALWAYS},
    {"sent_bytes_per_s", "Sent by MPI", UNIT_RATE, SHOW_ALWAYS},
    {"wire_tx_bytes_per_s", "Sent on the wire", UNIT_RATE, SHOW_ALWAYS},
    {0},
};

const struct column job_columns[] = {
    {"job", "Job", UNIT_ID, SHOW_ALWAYS},
    {"run", "Run", UNIT_NUMBER, SHOW_ALWAYS},
    {"step", "Step", UNIT_TEXT, SHOW_IF_KNOWN},
    {"user", "User", UNIT_TEXT, SHOW_IF_VARIED},
    {"programs", "Programs", UNIT_TEXT, SHOW_ALWAYS},
    {"label", "Label", UNIT_TEXT, SHOW_IF_KNOWN},
    {"state", "State", UNIT_TEXT, SHOW_ALWAYS},
    {.key = "ranks_expected"},
    {"world_size", "Ranks", UNIT_COUNT, SHOW_ALWAYS},
    {"ranks_seen", "Reported", UNIT_COUNT, SHOW_IF_UNLIKE_PREVIOUS},
    {"wall_s", "Wall", UNIT_SECONDS, SHOW_ALWAYS},
    {"mpi_pct", "In MPI", UNIT_PERCENT, SHOW_ALWAYS},
    {"load_balance", "Balance", UNIT_RATIO, SHOW_ALWAYS},
    {"started_unix_s", "Started", UNIT_DATE, SHOW_ALWAYS},
    {"nodes", "Nodes", UNIT_COUNT, SHOW_ALWAYS},
    {.key = "job_name"},
    {.key = "account"},
    {.key = "partition"},
    {.key = "array_task"},
    {.key = "raw_job"},
    {.key = "base_job"},
    {0},
};

const struct column scheduler_columns[] = {
    {"job", "Job", UNIT_ID, SHOW_ALWAYS},
    {"raw_job", "Raw id", UNIT_ID, SHOW_IF_UNLIKE_PREVIOUS},
    {"step", "Step", UNIT_TEXT, SHOW_ALWAYS},
    {"user", "User", UNIT_TEXT, SHOW_ALWAYS},
    {"job_name", "Name", UNIT_TEXT, SHOW_ALWAYS},
    {"account", "Account", UNIT_TEXT, SHOW_ALWAYS},
    {"partition", "Partition", UNIT_TEXT, SHOW_ALWAYS},
    {"state", "State", UNIT_TEXT, SHOW_ALWAYS},
    {"world_size", "Ranks", UNIT_COUNT, SHOW_ALWAYS},
    {"wall_s", "Wall", UNIT_SECONDS, SHOW_ALWAYS},
    {"mpi_pct", "In MPI", UNIT_PERCENT, SHOW_ALWAYS},
    {0},
};

const struct column run_columns[] = {
    {"run", "Run", UNIT_NUMBER, SHOW_ALWAYS},
    {"job", "Job", UNIT_ID, SHOW_IF_VARIED},
    {"step", "Step", UNIT_TEXT, SHOW_IF_KNOWN},
    {"programs", "Programs", UNIT_TEXT, SHOW_ALWAYS},
    {"label", "Label", UNIT_TEXT, SHOW_IF_KNOWN},
    {"state", "State", UNIT_TEXT, SHOW_ALWAYS},
    {.key = "ranks_expected"},
    {"world_size", "Ranks", UNIT_COUNT, SHOW_ALWAYS},
    {"ranks_seen", "Reported", UNIT_COUNT, SHOW_IF_UNLIKE_PREVIOUS},
    {"wall_s", "Wall", UNIT_SECONDS, SHOW_ALWAYS},
    {"mpi_pct", "In MPI", UNIT_PERCENT, SHOW_ALWAYS},
    {"load_balance", "Balance", UNIT_RATIO, SHOW_ALWAYS},
    {"started_unix_s", "Started", UNIT_DATE, SHOW_ALWAYS},
    {0},
};

const struct column agent_columns[] = {
    {"node", "Node", UNIT_TEXT, SHOW_ALWAYS},
    {"version", "Version", UNIT_TEXT, SHOW_IF_VARIED},
    {"connected", "Connected", UNIT_YES_NO, SHOW_ALWAYS},
    {"last_seen_s", "Silent for", UNIT_SECONDS, SHOW_ALWAYS},
    {"lag_s", "Lag", UNIT_SECONDS, SHOW_ALWAYS},
    {"ranks", "Ranks", UNIT_COUNT, SHOW_ALWAYS},
    {"spool_bytes", "Spool", UNIT_BYTES, SHOW_ALWAYS},
    {"lost_records", "Lost", UNIT_COUNT, SHOW_ALWAYS},
    {"refused_records", "Refused", UNIT_COUNT, SHOW_ALWAYS},
    {"refused_ranks", "Ranks missed", UNIT_COUNT, SHOW_ALWAYS},
    {"clock_offset_s", "Clock", UNIT_SECONDS, SHOW_ALWAYS},
    {0},
};
