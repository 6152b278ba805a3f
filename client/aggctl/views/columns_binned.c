/* columns_binned.c - the tables that the HTML page draws as pictures. */
#include "client/aggctl/views/columns.h"

const struct column heatmap_columns[] = {
    {"first_rank", "Rank", UNIT_NUMBER, SHOW_ALWAYS},
    {"last_rank", "To rank", UNIT_NUMBER, SHOW_IF_UNLIKE_PREVIOUS},
    {"start_s", "From", UNIT_SECONDS, SHOW_ALWAYS},
    {"end_s", "To", UNIT_SECONDS, SHOW_ALWAYS},
    {"ranks", "Ranks", UNIT_COUNT, SHOW_IF_VARIED},
    {"compute_pct", "Computing", UNIT_PERCENT, SHOW_ALWAYS},
    {"min_pct", "Min", UNIT_PERCENT, SHOW_ALWAYS},
    {"min_rank", "Rank", UNIT_NUMBER, SHOW_ALWAYS},
    {"max_pct", "Max", UNIT_PERCENT, SHOW_ALWAYS},
    {"max_rank", "Rank", UNIT_NUMBER, SHOW_ALWAYS},
    {0},
};

const struct column matrix_columns[] = {
    {"from_first", "Sender", UNIT_NUMBER, SHOW_ALWAYS},
    {"from_last", "Up to", UNIT_NUMBER, SHOW_IF_UNLIKE_PREVIOUS},
    {"to_first", "Receiver", UNIT_NUMBER, SHOW_ALWAYS},
    {"to_last", "Up to", UNIT_NUMBER, SHOW_IF_UNLIKE_PREVIOUS},
    {"messages", "Messages", UNIT_COUNT, SHOW_ALWAYS},
    {"bytes", "Bytes", UNIT_BYTES, SHOW_ALWAYS},
    {"max_bytes", "Busiest pair", UNIT_BYTES, SHOW_ALWAYS},
    {"max_from", "From", UNIT_NUMBER, SHOW_ALWAYS},
    {"max_to", "To", UNIT_NUMBER, SHOW_ALWAYS},
    {0},
};

const struct column throughput_columns[] = {
    {"kind", "Counted by", UNIT_ID, SHOW_ALWAYS},
    {"first_node", "Node", UNIT_TEXT, SHOW_IF_VARIED},
    {"last_node", "To node", UNIT_TEXT, SHOW_IF_VARIED},
    {"start_s", "From", UNIT_SECONDS, SHOW_ALWAYS},
    {"end_s", "To", UNIT_SECONDS, SHOW_ALWAYS},
    {"nodes", "Nodes", UNIT_COUNT, SHOW_IF_VARIED},
    {"bytes_per_s", "Sent", UNIT_RATE, SHOW_ALWAYS},
    {"min_bytes_per_s", "Min", UNIT_RATE, SHOW_IF_UNLIKE_PREVIOUS},
    {.key = "min_node"},
    {"max_bytes_per_s", "Max", UNIT_RATE, SHOW_IF_UNLIKE_PREVIOUS},
    {.key = "max_node"},
    {0},
};
