#include "client/aggctl/views/counters.h"

#include "client/aggctl/text/prose.h"
#include "client/aggctl/views/view_table.h"

// clang-format off
#define RANK {"rank", "Rank", UNIT_NUMBER, SHOW_ALWAYS}
#define RANKS_NODE {"node", "Node", UNIT_TEXT, SHOW_IF_VARIED}
#define NODE {"node", "Node", UNIT_TEXT, SHOW_ALWAYS}, {"ranks", "Ranks", UNIT_COUNT, SHOW_ALWAYS}

#define TIMES                                                       \
    {"wall_s", "Wall", UNIT_SECONDS, SHOW_ALWAYS},                  \
    {"compute_s", "Compute", UNIT_SECONDS, SHOW_ALWAYS},            \
    {"blocked_s", "Blocked >=", UNIT_SECONDS, SHOW_ALWAYS},         \
    {"blocked_max_s", "Blocked <=", UNIT_SECONDS, SHOW_ALWAYS},     \
    {"core_wait_s", "Core wait", UNIT_SECONDS, SHOW_ALWAYS},        \
    {"main_cpu_s", "Main CPU", UNIT_SECONDS, SHOW_ALWAYS},          \
    {"cpu_s", "All CPU", UNIT_SECONDS, SHOW_ALWAYS},                \
    {"covered_s", "Covered", UNIT_SECONDS, SHOW_NEVER}

#define MEMORY                                                      \
    {"peak_rss_bytes", "Peak memory", UNIT_BYTES, SHOW_ALWAYS},     \
    {"minor_faults", "Minor faults", UNIT_COUNT, SHOW_ALWAYS},      \
    {"major_faults", "Major faults", UNIT_COUNT, SHOW_ALWAYS},      \
    {"voluntary_switches", "Voluntary", UNIT_COUNT, SHOW_ALWAYS},   \
    {"involuntary_switches", "Involuntary", UNIT_COUNT, SHOW_ALWAYS}

#define BYTES                                                        \
    {"file_read_bytes", "File read", UNIT_BYTES, SHOW_ALWAYS},       \
    {"file_written_bytes", "File written", UNIT_BYTES, SHOW_ALWAYS}, \
    {"syscall_read_bytes", "Any read", UNIT_BYTES, SHOW_ALWAYS},     \
    {"syscall_written_bytes", "Any written", UNIT_BYTES, SHOW_ALWAYS}

#define HARDWARE                                                    \
    {"cycles", "Cycles", UNIT_COUNT, SHOW_ALWAYS},                  \
    {"instructions", "Instructions", UNIT_COUNT, SHOW_ALWAYS},      \
    {"instructions_per_cycle", "IPC", UNIT_RATIO, SHOW_ALWAYS},     \
    {"cache_misses", "Cache misses", UNIT_COUNT, SHOW_ALWAYS},      \
    {"hardware_s", "Counted for", UNIT_SECONDS, SHOW_ALWAYS},       \
    {"hardware_share", NULL, UNIT_RATIO, SHOW_NEVER}

#define BINDING                                                     \
    {"cpus", "Allowed on", UNIT_TEXT, SHOW_ALWAYS},                 \
    {"cpu_count", "CPUs", UNIT_COUNT, SHOW_ALWAYS},                 \
    {"ranks_on_cpus", "Ranks on them", UNIT_COUNT, SHOW_ALWAYS},    \
    {"core_count", "Cores", UNIT_COUNT, SHOW_IF_KNOWN},             \
    {"ranks_on_cores", "Ranks on them", UNIT_COUNT, SHOW_IF_KNOWN}, \
    {"rebound", "Rebound", UNIT_YES_NO, SHOW_IF_NONZERO}

#define COLUMNS(...) (const struct column[]){__VA_ARGS__, {0}}

const struct column counter_columns[] = {
    RANK, RANKS_NODE, TIMES, MEMORY, BYTES, BINDING, HARDWARE,
    {"hardware", NULL, UNIT_TEXT, SHOW_NEVER}, {0}};
const struct column node_counter_columns[] = {NODE, TIMES, MEMORY, BYTES, HARDWARE, {0}};

static const struct column figure_columns[] = {TIMES, MEMORY, BYTES, HARDWARE, {0}};

static const struct topic {
    const char *caption;
    const struct column *of_ranks;
    const char *node_caption;
    const struct column *of_nodes;
    const char *only_with; /* a key of the answer */
} topics[] = {
    {"Time; Blocked is the main thread's sleep and I/O outside MPI",
     COLUMNS(RANK, RANKS_NODE, TIMES), "Time by node, means over ranks", COLUMNS(NODE, TIMES),
     NULL},
    {"Binding of the main thread", COLUMNS(RANK, RANKS_NODE, BINDING), NULL, NULL, NULL},
    {"Memory and context switches", COLUMNS(RANK, RANKS_NODE, MEMORY),
     "Memory and context switches by node, sums", COLUMNS(NODE, MEMORY), NULL},
    {"Bytes; File is to and from storage, Any has cached files, pipes and sockets too",
     COLUMNS(RANK, RANKS_NODE, BYTES), "Bytes by node, sums", COLUMNS(NODE, BYTES), NULL},
    {"Hardware, in user mode", COLUMNS(RANK, RANKS_NODE, HARDWARE),
     "Hardware by node; counts are sums", COLUMNS(NODE, HARDWARE), "counter_spreads.hardware_s.min"},
};
// clang-format on

static const struct topic *const topics_end = topics + sizeof topics / sizeof *topics;

static bool is_measured(const struct topic *topic, const json_t *report)
{
    return !topic->only_with || field_get(report, topic->only_with);
}

static int print_ranks(FILE *out, const json_t *report, uint64_t limit)
{
    for (const struct topic *topic = topics; topic < topics_end; topic++) {
        const struct sheet sheet = {topic->caption, .slowest_first = true,
                                    .left_out_key = "counters_left_out"};
        const struct table table = {topic->of_ranks, field_get(report, "counters"), limit, false};
        if (is_measured(topic, report) && sheet_print(out, &sheet, &table, report) != 0)
            return -1;
    }
    return 0;
}

static void print_notes(FILE *out, const json_t *report)
{
    const json_t *notes = field_get(report, "counter_notes");
    for (size_t i = 0; i < json_array_size(notes); i++) {
        fputc('\n', out);
        prose_print(out, "", value_show(json_array_get(notes, i), UNIT_TEXT).text);
    }
}

int counters_print_nodes(FILE *out, json_t *report, uint64_t limit)
{
    const json_t *nodes = field_get(report, "node_counters");
    for (const struct topic *topic = topics; nodes && topic < topics_end; topic++) {
        const struct sheet sheet = {topic->node_caption, .slowest_first = true};
        const struct table table = {topic->of_nodes, nodes, limit, false};
        if (topic->of_nodes && is_measured(topic, report) &&
            sheet_print(out, &sheet, &table, report) != 0)
            return -1;
    }
    static const struct sheet extremes = {.extremes_caption = "Over all of these ranks",
                                          .extremes = figure_columns,
                                          .spreads_key = "counter_spreads"};
    if (sheet_print_extremes(out, &extremes, (struct table){0}, report) != 0)
        return -1;
    print_notes(out, report);
    return 0;
}

int counters_print(FILE *out, json_t *report, uint64_t limit)
{
    if (field_get(report, "counters") && print_ranks(out, report, limit) != 0)
        return -1;
    return counters_print_nodes(out, report, limit);
}
