/* counters.c - the view of counters, by rank and by node. */
#include "aggregatord/analysis/views/rows.h"

#include "aggregatord/analysis/figures/group.h"
#include "aggregatord/analysis/model/part.h"
#include "aggregatord/analysis/notes/counters.h"
#include "aggregatord/analysis/views/json.h"

#include <stddef.h>

enum { MOST_RANK_ROWS = 10000 };

static double peak_rss_bytes(const struct rank_figures *rank)
{
    return rank->peak_rss_bytes ? (double)rank->peak_rss_bytes : NAN;
}

static double instructions_per_cycle(const struct rank_figures *rank)
{
    return ratio(rank->counters.instructions, rank->counters.cycles);
}

#define OF_RANK(name) {#name, offsetof(struct rank_figures, name), NULL, false},
#define MEAN(name) {#name, offsetof(struct rank_figures, counters.name), NULL, false},
#define SUM(name) {#name, offsetof(struct rank_figures, counters.name), NULL, true},

// clang-format off
static const struct figure {
    const char *key;
    size_t offset;
    double (*derive)(const struct rank_figures *rank);
    bool is_count; /* a node has the sum of its ranks', and otherwise their mean */
} counter_figures[] = {
    OF_RANK(wall_s) OF_RANK(compute_s) OF_RANK(cpu_s)
    MEAN(covered_s) MEAN(main_cpu_s) MEAN(blocked_s) MEAN(blocked_max_s) MEAN(core_wait_s)
    {"peak_rss_bytes", 0, peak_rss_bytes, true},
    COUNTERS_OF_KERNEL(SUM)
    COUNTERS_OF_HARDWARE(SUM)
    {"instructions_per_cycle", 0, instructions_per_cycle, false},
    MEAN(hardware_s) MEAN(hardware_share)
};
// clang-format on

enum { FIGURES = sizeof counter_figures / sizeof *counter_figures };

struct spreads {
    struct spread of[FIGURES];
    double others_rss_bytes; /* by how much the sum of the peaks repeats shared pages */
};

static double value_of(const struct figure *figure, const struct rank_figures *rank)
{
    if (!window_has_opened(rank))
        return NAN;
    return figure->derive ? figure->derive(rank)
                          : *(const double *)((const char *)rank + figure->offset);
}

static void add_rank(struct spreads *spreads, const struct rank_figures *rank)
{
    for (size_t f = 0; f < FIGURES; f++) {
        const double value = value_of(&counter_figures[f], rank);
        if (isfinite(value))
            spread_add(&spreads->of[f], value, rank->rank);
    }
    spreads->others_rss_bytes +=
        fmin((double)rank->counters.others_rss_bytes, (double)rank->peak_rss_bytes);
}

static struct field field_of(const struct figure *figure, double value)
{
    return (struct field){figure->key, figure->is_count ? rounded(value) : real(value)};
}

/* Takes both. */
static json_t *joined(json_t *first, json_t *second)
{
    if (json_object_update_new(first, second) == 0)
        return first;
    json_decref(first);
    return NULL;
}

static json_t *spreads_json(const struct spreads *spreads)
{
    struct field fields[FIGURES];
    for (size_t f = 0; f < FIGURES; f++)
        fields[f] = (struct field){counter_figures[f].key, spread_object(&spreads->of[f])};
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

// clang-format off
static json_t *rank_json(const void *context, size_t index)
{
    const struct selection *selection = context;
    const struct rank_figures *rank = selection->ranks[index];
    const struct binding *binding = &rank->counters.binding;
    struct field fields[FIGURES];
    for (size_t f = 0; f < FIGURES; f++)
        fields[f] = field_of(&counter_figures[f], value_of(&counter_figures[f], rank));
    return joined(OBJECT(
        {"rank", count(rank->rank)},
        {"node", text(selection->figures->nodes[rank->node].name)},
        {"cpus", text(binding->cpus)},
        {"cpu_count", if_counted(binding->cpu_count, binding->cpu_count)},
        {"core_count", if_counted(binding->core_count, binding->core_count)},
        {"ranks_on_cpus", if_counted(binding->cpu_count, binding->ranks_on_cpus)},
        {"ranks_on_cores", if_counted(binding->core_count, binding->ranks_on_cores)},
        {"rebound", binding->cpus ? json_boolean(binding->rebound) : json_null()},
        {"hardware", text(hardware_name(rank->counters.hardware))}),
        object_of(fields, FIGURES));
}

/* A figure that some of its ranks lack is unknown, and its spread is of the others. */
static json_t *node_json(const void *context, size_t index)
{
    const struct selection *selection = context;
    const struct node_figures *node = &selection->figures->nodes[index];
    const struct spreads *spreads = &selection->of_nodes[index];
    struct field fields[FIGURES];
    for (size_t f = 0; f < FIGURES; f++) {
        const struct spread *spread = &spreads->of[f];
        double value = counter_figures[f].is_count ? spread->sum : spread_mean(spread);
        if (counter_figures[f].derive == peak_rss_bytes)
            value -= spreads->others_rss_bytes;
        fields[f] = field_of(&counter_figures[f], spread->ranks == node->group.ranks ? value : NAN);
    }
    return joined(OBJECT(
        {"node", text(node->name)},
        {"ranks", count(node->group.ranks)},
        {"spreads", spreads_json(spreads)}),
        object_of(fields, FIGURES));
}
// clang-format on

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
                  {"counter_notes", counter_notes_of(figures)});
}

json_t *rows_counters(const struct analysis *analysis)
{
    const struct figures *figures = analysis->figures;
    void *ranks = calloc(figures->group.ranks, sizeof(void *));
    struct spreads *of_nodes = calloc(figures->node_count, sizeof *of_nodes);
    json_t *keys = ranks && of_nodes ? counters_json(figures, ranks, of_nodes) : NULL;
    free(ranks);
    free(of_nodes);
    return keys;
}
