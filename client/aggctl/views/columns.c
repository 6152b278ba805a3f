#include "client/aggctl/views/columns.h"

// clang-format off
#define RUN_COLUMNS                                                  \
    {"programs", "Programs", UNIT_TEXT, SHOW_ALWAYS},                \
    {"label", "Label", UNIT_TEXT, SHOW_IF_KNOWN},                    \
    {"state", "State", UNIT_TEXT, SHOW_ALWAYS},                      \
    {.key = "ranks_expected"},                                       \
    {"world_size", "Ranks", UNIT_COUNT, SHOW_ALWAYS},                \
    {"ranks_seen", "Reported", UNIT_COUNT, SHOW_IF_UNLIKE_PREVIOUS}, \
    {"wall_s", "Wall", UNIT_SECONDS, SHOW_ALWAYS},                   \
    {"mpi_pct", "In MPI", UNIT_PERCENT, SHOW_ALWAYS},                \
    {"load_balance", "Balance", UNIT_RATIO, SHOW_ALWAYS},            \
    {"started_unix_s", "Started", UNIT_DATE, SHOW_ALWAYS}
// clang-format on

const struct column job_columns[] = {
    {"job", "Job", UNIT_ID, SHOW_ALWAYS},
    {"run", "Run", UNIT_NUMBER, SHOW_ALWAYS},
    {"step", "Step", UNIT_TEXT, SHOW_IF_KNOWN},
    {"user", "User", UNIT_TEXT, SHOW_IF_VARIED},
    RUN_COLUMNS,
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
    RUN_COLUMNS,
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
