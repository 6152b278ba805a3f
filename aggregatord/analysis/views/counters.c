/* counters.c - the view of counters, by rank and by node. */
#include "aggregatord/analysis/views/rows.h"

#include "aggregatord/analysis/figures/group.h"
#include "aggregatord/analysis/model/part.h"
#include "aggregatord/analysis/notes/counters.h"

#include <string.h>

enum { MOST_RANK_ROWS = 10000 };

// clang-format off
/* The values of these four lists are doubles. A node has the sum of its ranks' counts and bytes,
 * and the mean of the others. Each list is one table of the text. */
#define TIME_COLUMNS(X)                                                       \
    X("wall_s", rank->wall_s, "Wall", UNIT_SECONDS),                          \
    X("compute_s", rank->compute_s, "Compute", UNIT_SECONDS),                 \
    X("cpu_s", rank->cpu_s, "All CPU", UNIT_SECONDS),                         \
    X("covered_s", counters->covered_s, "Covered", UNIT_SECONDS, SHOW_NEVER), \
    X("main_cpu_s", counters->main_cpu_s, "Main CPU", UNIT_SECONDS),          \
    X("blocked_s", counters->blocked_s, "Blocked >=", UNIT_SECONDS),          \
    X("blocked_max_s", counters->blocked_max_s, "Blocked <=", UNIT_SECONDS),  \
    X("core_wait_s", counters->core_wait_s, "Core wait", UNIT_SECONDS)

#define MEMORY_COLUMNS(X)                                                           \
    X("peak_rss_bytes", rank->peak_rss_bytes ? (double)rank->peak_rss_bytes : NAN,  \
      "Peak memory", UNIT_BYTES),                                                   \
    X("minor_faults", counters->minor_faults, "Minor faults", UNIT_COUNT),          \
    X("major_faults", counters->major_faults, "Major faults", UNIT_COUNT),          \
    X("voluntary_switches", counters->voluntary_switches, "Voluntary", UNIT_COUNT), \
    X("involuntary_switches", counters->involuntary_switches, "Involuntary", UNIT_COUNT)

#define BYTE_COLUMNS(X)                                                                \
    X("file_read_bytes", counters->file_read_bytes, "File read", UNIT_BYTES),          \
    X("file_written_bytes", counters->file_written_bytes, "File written", UNIT_BYTES), \
    X("syscall_read_bytes", counters->syscall_read_bytes, "Any read", UNIT_BYTES),     \
    X("syscall_written_bytes", counters->syscall_written_bytes, "Any written", UNIT_BYTES)

#define HARDWARE_COLUMNS(X)                                                             \
    X("cycles", counters->cycles, "Cycles", UNIT_COUNT),                                \
    X("instructions", counters->instructions, "Instructions", UNIT_COUNT),              \
    X("cache_misses", counters->cache_misses, "Cache misses", UNIT_COUNT),              \
    X("instructions_per_cycle", ratio(counters->instructions, counters->cycles), "IPC", \
      UNIT_RATIO),                                                                      \
    X("hardware_s", counters->hardware_s, "Counted for", UNIT_SECONDS),                 \
    X("hardware_share", counters->hardware_share)

#define FIGURE_COLUMNS(X) TIME_COLUMNS(X), MEMORY_COLUMNS(X), BYTE_COLUMNS(X), HARDWARE_COLUMNS(X)

#define RANK_COLUMNS(X)                                \
    X("rank", count(rank->rank), "Rank", UNIT_NUMBER), \
    X("node", text(selection->figures->nodes[rank->node].name), "Node", UNIT_TEXT, SHOW_IF_VARIED)

#define BINDING_COLUMNS(X)                                                                     \
    X("cpus", text(binding->cpus), "Allowed on", UNIT_TEXT),                                   \
    X("cpu_count", if_counted(binding->cpu_count, binding->cpu_count), "CPUs", UNIT_COUNT),    \
    X("core_count", if_counted(binding->core_count, binding->core_count), "Cores", UNIT_COUNT, \
      SHOW_IF_KNOWN),                                                                          \
    X("ranks_on_cpus", if_counted(binding->cpu_count, binding->ranks_on_cpus),                 \
      "Ranks on them", UNIT_COUNT),                                                            \
    X("ranks_on_cores", if_counted(binding->core_count, binding->ranks_on_cores),              \
      "Ranks on them", UNIT_COUNT, SHOW_IF_KNOWN),                                             \
    X("rebound", binding->cpus ? json_boolean(binding->rebound) : json_null(), "Rebound",      \
      UNIT_YES_NO, SHOW_IF_NONZERO),                                                           \
    X("hardware", text(hardware_name(rank->counters.hardware)))

#define NODE_COLUMNS(X)                             \
    X("node", text(node->name), "Node", UNIT_TEXT), \
    X("ranks", count(node->group.ranks), "Ranks", UNIT_COUNT)

#define AS_VALUE(name, value, ...) (value)
// clang-format on

static const struct column figure_columns[] = {FIGURE_COLUMNS(AS_COLUMN)};

enum { FIGURES = sizeof figure_columns / sizeof *figure_columns };

struct values {
    double of[FIGURES];
};

struct spreads {
    struct spread of[FIGURES];
    double others_rss_bytes; /* by how much the sum of the peaks repeats shared pages */
};

static struct values values_of(const struct rank_figures *rank)
{
    const struct rank_counters *counters = &rank->counters;
    struct values values = {{FIGURE_COLUMNS(AS_VALUE)}};
    for (size_t f = 0; f < FIGURES && !window_has_opened(rank); f++)
        values.of[f] = NAN;
    return values;
}

static void add_rank(struct spreads *spreads, const struct rank_figures *rank)
{
    const struct values values = values_of(rank);
    for (size_t f = 0; f < FIGURES; f++)
        if (isfinite(values.of[f]))
            spread_add(&spreads->of[f], values.of[f], rank->rank);
    spreads->others_rss_bytes +=
        fmin((double)rank->counters.others_rss_bytes, (double)rank->peak_rss_bytes);
}

static bool is_count(const struct column *figure)
{
    return figure->unit == UNIT_COUNT || figure->unit == UNIT_BYTES;
}

/* Takes the row. */
static json_t *with_values(json_t *row, struct values values)
{
    struct field fields[FIGURES];
    for (size_t f = 0; f < FIGURES; f++)
        fields[f] = (struct field){figure_columns[f].key,
                                   (is_count(&figure_columns[f]) ? rounded : real)(values.of[f])};
    return object_with(row, object_of(fields, FIGURES));
}

static json_t *spreads_json(const struct spreads *spreads)
{
    struct field fields[FIGURES];
    for (size_t f = 0; f < FIGURES; f++)
        fields[f] = (struct field){figure_columns[f].key, spread_object(&spreads->of[f])};
    return object_of(fields, FIGURES);
}

static json_t *if_counted(uint32_t among, uint32_t value)
{
    return among ? count(value) : json_null();
}

struct selection {
    const struct figures *figures;
    const struct rank_figures **ranks;
    const struct spreads *of_nodes;
};

static json_t *rank_json(const void *context, size_t index)
{
    const struct selection *selection = context;
    const struct rank_figures *rank = selection->ranks[index];
    const struct binding *binding = &rank->counters.binding;
    return with_values(OBJECT(RANK_COLUMNS(AS_FIELD), BINDING_COLUMNS(AS_FIELD)), values_of(rank));
}

/* A figure that some of its ranks lack is unknown, and its spread is of the others. */
static json_t *node_json(const void *context, size_t index)
{
    const struct selection *selection = context;
    const struct node_figures *node = &selection->figures->nodes[index];
    const struct spreads *spreads = &selection->of_nodes[index];
    struct values values;
    for (size_t f = 0; f < FIGURES; f++) {
        const struct spread *spread = &spreads->of[f];
        double value = is_count(&figure_columns[f]) ? spread->sum : spread_mean(spread);
        if (strcmp(figure_columns[f].key, "peak_rss_bytes") == 0)
            value -= spreads->others_rss_bytes;
        values.of[f] = spread->ranks == node->group.ranks ? value : NAN;
    }
    return with_values(OBJECT(NODE_COLUMNS(AS_FIELD), {"spreads", spreads_json(spreads)}), values);
}

static int slowest_first(const void *left, const void *right)
{
    const struct rank_figures *a = *(const struct rank_figures *const *)left;
    const struct rank_figures *b = *(const struct rank_figures *const *)right;
    return a->compute_s != b->compute_s ? ORDER(b->compute_s, a->compute_s)
                                        : ORDER(a->rank, b->rank);
}

static int by_rank(const void *left, const void *right)
{
    return ORDER((*(const struct rank_figures *const *)left)->rank,
                 (*(const struct rank_figures *const *)right)->rank);
}

/* Returns how many stay, in rank order. */
static size_t keep_slowest(const struct rank_figures **ranks, size_t total)
{
    if (total <= MOST_RANK_ROWS)
        return total;
    qsort((void *)ranks, total, sizeof(void *), slowest_first);
    qsort((void *)ranks, MOST_RANK_ROWS, sizeof(void *), by_rank);
    return MOST_RANK_ROWS;
}

static json_t *counters_json(const struct figures *figures, const struct rank_figures **ranks,
                             struct spreads *of_nodes)
{
    struct spreads of_all = {0};
    for (size_t r = 0; r < figures->group.ranks; r++) {
        ranks[r] = &figures->ranks[r];
        add_rank(&of_all, ranks[r]);
        add_rank(&of_nodes[ranks[r]->node], ranks[r]);
    }
    const size_t kept = keep_slowest(ranks, figures->group.ranks);
    const struct selection selection = {figures, ranks, of_nodes};
    return OBJECT({"counters", array_of(&selection, kept, rank_json)},
                  {"counters_left_out", count(figures->group.ranks - kept)},
                  {"counter_spreads", spreads_json(&of_all)},
                  {"node_counters", array_of(&selection, figures->node_count, node_json)},
                  {"counter_notes", notes_of_counters(figures)});
}

static json_t *build_counters(const struct analysis *analysis)
{
    const struct figures *figures = analysis->figures;
    void *ranks = calloc(figures->group.ranks, sizeof(void *));
    struct spreads *of_nodes = calloc(figures->node_count, sizeof *of_nodes);
    json_t *keys = ranks && of_nodes ? counters_json(figures, ranks, of_nodes) : NULL;
    free(ranks);
    free(of_nodes);
    return keys;
}

// clang-format off
static const char order[] =
    "rank node ranks wall_s compute_s blocked_s blocked_max_s core_wait_s main_cpu_s cpu_s "
    "covered_s peak_rss_bytes minor_faults major_faults voluntary_switches involuntary_switches "
    "file_read_bytes file_written_bytes syscall_read_bytes syscall_written_bytes cpus cpu_count "
    "ranks_on_cpus core_count ranks_on_cores rebound cycles instructions instructions_per_cycle "
    "cache_misses hardware_s hardware_share";

#define OF_RANKS(LIST, ...)                                                \
    {"counters", COLUMNS(RANK_COLUMNS(AS_COLUMN), LIST(AS_COLUMN)), order, \
     .text = {__VA_ARGS__, .slowest_first = true}}
#define OF_NODES(LIST, ...)                                                     \
    {"node_counters", COLUMNS(NODE_COLUMNS(AS_COLUMN), LIST(AS_COLUMN)), order, \
     .text = {__VA_ARGS__, .slowest_first = true}}
#define IF_COUNTED .only_with = "counter_spreads.hardware_s.min"

#define NODE_PARTS                                                                             \
    OF_NODES(TIME_COLUMNS, "Time by node, means over ranks"),                                  \
    OF_NODES(MEMORY_COLUMNS, "Memory and context switches by node, sums"),                     \
    OF_NODES(BYTE_COLUMNS, "Bytes by node, sums"),                                             \
    OF_NODES(HARDWARE_COLUMNS, "Hardware by node; counts are sums", IF_COUNTED),               \
    {"node_counters", COLUMNS(FIGURE_COLUMNS(AS_COLUMN)), order, .notes_key = "counter_notes", \
     .text = {.extremes_caption = "Over all of these ranks", .spreads_key = "counter_spreads"}}

const struct view counters_view = {
    "counters", "counters counters_left_out counter_spreads node_counters counter_notes",
    build_counters, .whole_run_only = true,
    .tables = VIEW_TABLES(
        {"counters",
         COLUMNS(RANK_COLUMNS(AS_COLUMN), BINDING_COLUMNS(AS_COLUMN), FIGURE_COLUMNS(AS_COLUMN)),
         order,
         .text.parts = VIEW_TABLES(
             OF_RANKS(TIME_COLUMNS, "Time; Blocked is the main thread's sleep and I/O outside MPI"),
             OF_RANKS(BINDING_COLUMNS, "Binding of the main thread"),
             OF_RANKS(MEMORY_COLUMNS, "Memory and context switches"),
             OF_RANKS(BYTE_COLUMNS, "Bytes; File is to and from storage, Any has cached files, "
                                    "pipes and sockets too"),
             OF_RANKS(HARDWARE_COLUMNS, "Hardware, in user mode", IF_COUNTED),
             NODE_PARTS)},
        {"node-counters", COLUMNS(NODE_COLUMNS(AS_COLUMN), FIGURE_COLUMNS(AS_COLUMN)), order,
         .key = "node_counters", .text.parts = VIEW_TABLES(NODE_PARTS)}),
};
// clang-format on
