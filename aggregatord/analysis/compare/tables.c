/* tables.c - each side's table is first indexed by the names of its items, so that lining up
 * thousands of nodes takes one pass. */
#include "aggregatord/analysis/compare/tables.h"

#include "aggregatord/analysis/compare/compare.h"
#include "aggregatord/analysis/views/json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* An item is {"name", "detail", "row"}, under a key made of both names. */
static int add_item(json_t *items, json_t *name, json_t *detail, const json_t *row)
{
    json_t *item = json_pack("{sO? sO? sO}", "name", name, "detail", detail, "row", row);
    json_t *names = json_pack("[O?O?]", name, detail);
    char *key = json_dumps(names, JSON_COMPACT);
    const int result = json_object_set_new(items, key, item);
    free(key);
    json_decref(names);
    return result;
}

static int add_items(json_t *items, const json_t *rows, const char *name, const char *detail)
{
    int failed = 0;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        failed |= add_item(items, json_object_get(row, name), json_object_get(row, detail), row);
    }
    return failed;
}

static int add_figure(json_t *items, const char *name, const char *figure, double value)
{
    json_t *row = json_pack("{ss so}", "name", name, figure, real(value));
    const int result = row ? add_item(items, json_object_get(row, "name"), NULL, row) : -1;
    json_decref(row);
    return result;
}

struct gathering {
    json_t *items;
    const json_t *source; /* the report's section */
    const struct side *side;
    const struct change *change;
};

static int gather_summary(const struct gathering *from)
{
    return add_item(from->items, NULL, NULL, from->source);
}

static int gather_node_spread(const struct gathering *from)
{
    const char *figure = "sent_bytes_per_s";
    double least = NAN, most = NAN, sum = 0;
    for (size_t i = 0; i < json_array_size(from->source); i++) {
        const double rate = member_number(json_array_get(from->source, i), figure);
        least = fmin(least, rate);
        most = fmax(most, rate);
        sum += rate;
    }
    int failed = add_figure(from->items, "least", figure, least);
    failed |= add_figure(from->items, "mean", figure, sum / (double)json_array_size(from->source));
    return failed | add_figure(from->items, "most", figure, most);
}

static int gather_node_interconnects(const struct gathering *from)
{
    int failed = 0;
    for (size_t n = 0; n < json_array_size(from->source); n++) {
        const json_t *node = json_array_get(from->source, n);
        const json_t *rows = json_object_get(node, "interconnects");
        for (size_t i = 0; i < json_array_size(rows); i++)
            failed |=
                add_item(from->items, json_object_get(node, "node"),
                         json_object_get(json_array_get(rows, i), "kind"), json_array_get(rows, i));
    }
    return failed;
}

static int gather_functions(const struct gathering *from)
{
    int failed = 0;
    for (size_t i = 0; i < json_array_size(from->source); i++) {
        const json_t *row = json_array_get(from->source, i);
        const double time_s = side_function_s(from->side, row);
        if (!isnan(time_s))
            failed |= add_figure(from->items, member_text(row, "name"), "rank_time_s",
                                 time_s / from->change->work_ratio);
    }
    return failed;
}

/* By name alone, since a rebuilt program may lie elsewhere. MPI's have their own table. */
static int gather_hotspots(const struct gathering *from)
{
    const double ranks =
        (double)json_array_size(json_object_get(from->side->report, "hotspot_ranks"));
    json_t *sums = json_object();
    int failed = 0;
    for (size_t i = 0; i < json_array_size(from->source); i++) {
        const json_t *row = json_array_get(from->source, i);
        const char *name = member_text(row, "function"), *kind = member_text(row, "kind");
        if (name && kind && strcmp(kind, "mpi") != 0)
            failed |= json_object_set_new(sums, name,
                                          real(json_number_value(json_object_get(sums, name)) +
                                               member_number(row, "time_s")));
    }
    const char *name;
    json_t *sum;
    json_object_foreach(sums, name, sum)
        failed |= add_figure(from->items, name, "rank_time_s",
                             json_number_value(sum) / ranks / from->change->work_ratio);
    json_decref(sums);
    return failed;
}

// clang-format off
#define FIGURE(name, ...) {.key = (name), __VA_ARGS__}
#define FIGURES(...) .figures = (const struct compare_figure[]){__VA_ARGS__, {0}}
#define AS_TITLED .text_label = ""
#define MPI_THROUGHPUT(...) FIGURE("sent_bytes_per_s", "MPI throughput", UNIT_RATE, __VA_ARGS__)
#define MPI_SHARE(...) FIGURE("mpi_pct", "MPI share", UNIT_PERCENT, __VA_ARGS__)
#define BALANCE(...) FIGURE("load_balance", "load balance", UNIT_RATIO, __VA_ARGS__)
#define COMPUTE(...) FIGURE("compute_s", "compute, mean rank", UNIT_SECONDS, __VA_ARGS__)
#define IN_MPI(...) FIGURE("mpi_s", "MPI, mean rank", UNIT_SECONDS, __VA_ARGS__)
#define PART(name, label) FIGURE(name, label, UNIT_SECONDS, SHOW_IF_KNOWN, "  " label)
#define TX_RATE FIGURE("tx_bytes_per_s", "mean throughput", UNIT_RATE, AS_TITLED)
#define TX_BYTES FIGURE("tx_bytes", "sent", UNIT_BYTES, SHOW_NEVER)
#define RANK_TIME FIGURE("rank_time_s", "mean rank's time, for the first run's work", UNIT_SECONDS, AS_TITLED)

const struct compare_table compare_tables[] = {
    {"summary", "summary", .gather = gather_summary,
     FIGURES(FIGURE("wall_s", "wall time", UNIT_SECONDS), COMPUTE(SHOW_ALWAYS),
             PART("serial_s", "OpenMP serial"), PART("openmp_imbalance_s", "OpenMP imbalance"),
             IN_MPI(SHOW_ALWAYS), PART("wait_s", "wait"), PART("transfer_s", "transfer"),
             FIGURE("file_s", "file I/O", UNIT_SECONDS, SHOW_IF_NONZERO, "  file I/O"),
             PART("unclassified_s", "unclassified"), MPI_SHARE(SHOW_ALWAYS), BALANCE(SHOW_ALWAYS),
             FIGURE("collective_calls", "collective calls", UNIT_COUNT),
             FIGURE("sent_bytes", "MPI payload", UNIT_BYTES),
             FIGURE("off_node_bytes", "sent off node", UNIT_BYTES, SHOW_NEVER),
             MPI_THROUGHPUT(SHOW_ALWAYS), FIGURE("elapsed_s", "elapsed", UNIT_SECONDS, SHOW_NEVER)),
     .text.title = "Whole job", .page.title = "Whole job"},
    {"interconnects", "interconnects", "kind",
     FIGURES(TX_RATE, FIGURE("peak_tx_bytes_per_s", "peak throughput", UNIT_RATE, SHOW_NEVER),
             TX_BYTES, FIGURE("utilization", "utilisation", UNIT_RATIO, SHOW_NEVER)),
     .text.title = "Throughput by interconnect", .page = {"Interconnects", .name_heading = "Kind"}},
    {"node_spread", "nodes", .gather = gather_node_spread, FIGURES(MPI_THROUGHPUT(AS_TITLED)),
     .text = {"MPI throughput of a node", .only_with = "nodes", .least = 3, .needs_nodes = true},
     .page = {"Spread over nodes", .name_heading = "Node"}},
    {"nodes", "nodes", "node",
     FIGURES(MPI_THROUGHPUT(AS_TITLED), MPI_SHARE(SHOW_NEVER), BALANCE(SHOW_NEVER)),
     .text = {"MPI throughput by node", .needs_nodes = true},
     .page = {"Nodes", .name_heading = "Node"}},
    {"node_interconnects", "nodes", .gather = gather_node_interconnects, FIGURES(TX_RATE, TX_BYTES),
     .text = {"Throughput by node and interconnect", .joint = " ", .needs_nodes = true},
     .page = {"Interconnects of each node", "Node", "Kind"}},
    {"programs", "programs", "program",
     FIGURES(COMPUTE(.text_label = "compute"), IN_MPI(.text_label = "MPI"),
             BALANCE(.text_label = "balance"), MPI_SHARE(SHOW_NEVER), MPI_THROUGHPUT(SHOW_NEVER),
             FIGURE("ranks", "ranks", UNIT_COUNT, SHOW_NEVER)),
     .text = {"Programs", .only_with = "programs", .least = 2},
     .page = {"Programs", .name_heading = "Program"}},
    {"program_peers", "program_peers", "from", "to",
     FIGURES(FIGURE("bytes", "bytes", UNIT_BYTES, AS_TITLED)), .absent_is_zero = true,
     .text = {"Bytes between programs", " to ", .only_with = "programs", .least = 2},
     .page = {"Between programs", "From", "To"}},
    {"functions", "functions", .gather = gather_functions, FIGURES(RANK_TIME),
     .absent_is_zero = true, .for_equal_work = true, .text.title = "Mean rank's MPI, for the first run's work",
     .page = {"Functions", .name_heading = "Function"}},
    {"hotspots", "hotspots", .gather = gather_hotspots, FIGURES(RANK_TIME),
     .absent_is_zero = true, .for_equal_work = true,
     .text.title = "Mean rank's hotspots, for the first run's work",
     .page = {"Hotspots", .name_heading = "Function"}},
    {0},
};
// clang-format on

struct comparison {
    const struct compare_table *table;
    size_t count;
    json_t *items[COMPARE_MOST_SIDES];
    bool absent_is_zero[COMPARE_MOST_SIDES];
};

static json_t *row_of(const struct comparison *comparison, const char *key, const json_t *item,
                      const char *figure)
{
    json_t *values = json_array(), *differences = json_array(), *ratios = json_array();
    double base = NAN;
    for (size_t s = 0; s < comparison->count; s++) {
        const json_t *row = json_object_get(json_object_get(comparison->items[s], key), "row");
        const double value = !row && comparison->absent_is_zero[s] ? 0 : member_number(row, figure);
        json_t *exact = json_object_get(row, figure);
        base = s == 0 ? value : base;
        values = array_with(values, exact ? json_incref(exact) : real(value));
        differences = array_with(differences, real(value - base));
        ratios = array_with(ratios, real(value / base));
    }
    return json_pack("{sO sO ss so so so}", "name", json_object_get(item, "name"), "detail",
                     json_object_get(item, "detail"), "figure", figure, "values", values,
                     "differences", differences, "ratios", ratios);
}

static double largest_difference(const json_t *row)
{
    const json_t *differences = json_object_get(row, "differences");
    double largest = 0;
    for (size_t s = 0; s < json_array_size(differences); s++)
        largest = fmax(largest, fabs(json_number_value(json_array_get(differences, s))));
    return largest;
}

static int insert(json_t *rows, json_t *row, bool by_change)
{
    size_t place = json_array_size(rows);
    while (by_change && place > 0 &&
           largest_difference(json_array_get(rows, place - 1)) < largest_difference(row))
        place--;
    return json_array_insert_new(rows, place, row);
}

static int add_rows(json_t *rows, const struct comparison *comparison, json_t *all)
{
    const char *key;
    json_t *item;
    json_object_foreach(all, key, item)
        for (const struct compare_figure *figure = comparison->table->figures; figure->key;
             figure++)
            if (insert(rows, row_of(comparison, key, item, figure->key),
                       comparison->table->for_equal_work))
                return -1;
    return 0;
}

static int add_table(json_t *document, const struct compare_table *table, const struct side *sides,
                     const struct change *changes, size_t count)
{
    struct comparison comparison = {.table = table, .count = count};
    json_t *all = json_object();
    int failed = 0;
    for (size_t s = 0; s < count; s++) {
        const json_t *source = json_object_get(sides[s].report, table->source);
        json_t *items = comparison.items[s] = json_object();
        if (source && table->gather)
            failed |= table->gather(&(struct gathering){items, source, &sides[s], &changes[s]});
        else
            failed |= add_items(items, source, table->name, table->detail);
        failed |= json_object_update_missing(all, items);
        comparison.absent_is_zero[s] = table->absent_is_zero && json_array_size(source) > 0 &&
                                       !(table->for_equal_work && isnan(changes[s].work_ratio));
    }
    json_t *rows = json_array();
    failed |= add_rows(rows, &comparison, all);
    failed |= json_object_set_new(document, table->key, rows);
    for (size_t s = 0; s < count; s++)
        json_decref(comparison.items[s]);
    json_decref(all);
    return failed;
}

/* The library stands among the settings, under a name that no variable has. */
static json_t *setting_of(const struct side *side, const char *name)
{
    json_t *value = strcmp(name, "MPI library") == 0
                        ? json_object_get(side->report, "library")
                        : json_object_get(json_object_get(side->report, "network_settings"), name);
    return value ? value : json_null();
}

static int add_if_changed(json_t *rows, const char *name, const struct side *sides, size_t count)
{
    json_t *values = json_array();
    bool changed = false;
    for (size_t s = 0; s < count; s++) {
        values = array_with(values, json_incref(setting_of(&sides[s], name)));
        changed |= !json_equal(setting_of(&sides[s], name), setting_of(sides, name));
    }
    const int failed = changed && json_array_append_new(
                                      rows, json_pack("{ss sO}", "name", name, "values", values));
    json_decref(values);
    return failed;
}

static int add_settings(json_t *document, const struct side *sides, size_t count)
{
    json_t *rows = json_array();
    int failed = add_if_changed(rows, "MPI library", sides, count);
    for (size_t s = 0; s < count; s++) {
        const char *name;
        json_t *value;
        json_object_foreach(json_object_get(sides[s].report, "network_settings"), name, value)
            if (!row_named(rows, "name", name))
                failed |= add_if_changed(rows, name, sides, count);
    }
    return failed | json_object_set_new(document, "settings", rows);
}

int compare_add_tables(json_t *document, const struct side *sides, const struct change *changes,
                       size_t count)
{
    for (const struct compare_table *table = compare_tables; table->key; table++)
        if (add_table(document, table, sides, changes, count) != 0)
            return -1;
    return add_settings(document, sides, count);
}
