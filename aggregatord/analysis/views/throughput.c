/* throughput.c - what the nodes sent in each interval, by MPI's count and by each kind of
 * port: all of them together, and in bands that keep their extremes. */
#include "aggregatord/analysis/views/rows.h"

#include "aggregatord/analysis/views/bands.h"

#include <stdlib.h>

enum { MOST_BANDS = 32, PAYLOAD = PORT_KIND_COUNT, SERIES_COUNT };

/* Of some nodes. A spread's ranks are rows of figures.nodes. */
struct rates {
    size_t first_node;
    size_t last_node;
    struct spread cells[SERIES_COUNT][READABLE_INTERVALS];
};

struct throughput {
    const struct figures *figures;
    struct timeline *own; /* of the node at hand */
    /* Each node's ranks as a list, of rows of figures.ranks counted from 1. */
    uint32_t *first_rank;
    uint32_t *next_rank;
    struct rates whole;
    struct rates band;
};

static double rate_of(const struct interval *interval, const struct node_figures *node,
                      uint32_t series)
{
    if (series != PAYLOAD)
        return interval->tx_bytes_per_s[series];
    /* Some of a node's ranks would pass for a slow node. */
    return interval->ranks == node->group.ranks
               ? interval_figures(interval, &node->group).sent_bytes_per_s
               : NAN;
}

static void add_node(struct throughput *throughput, uint32_t row)
{
    const struct figures *figures = throughput->figures;
    const struct node_figures *node = &figures->nodes[row];
    struct timeline *own = throughput->own;
    timeline_clear(own);
    for (uint32_t r = throughput->first_rank[row]; r; r = throughput->next_rank[r - 1])
        timeline_add_rank(own, &figures->ranks[r - 1]);
    timeline_add_ports(own, figures, node);
    for (uint32_t series = 0; series < SERIES_COUNT; series++)
        for (size_t i = 0; i < own->count; i++) {
            const double rate = rate_of(&own->intervals[i], node, series);
            if (isnan(rate))
                continue;
            spread_add(&throughput->whole.cells[series][i], rate, row);
            spread_add(&throughput->band.cells[series][i], rate, row);
        }
}

// clang-format off
#define CELL_COLUMNS(X)                                                                           \
    X("kind", text(series == PAYLOAD ? "mpi" : port_kind_name(series)), "Counted by", UNIT_ID),   \
    X("first_node", text(nodes[rates->first_node].name), "Node", UNIT_TEXT, SHOW_IF_VARIED),      \
    X("last_node", text(nodes[rates->last_node].name), "To node", UNIT_TEXT, SHOW_IF_VARIED),     \
    X("start_s", real(interval->start_s), "From", UNIT_SECONDS),                                  \
    X("end_s", real(interval->end_s), "To", UNIT_SECONDS),                                        \
    X("nodes", count(cell->ranks), "Nodes", UNIT_COUNT, SHOW_IF_VARIED),                          \
    X("bytes_per_s", spread_end(cell, cell->sum), "Sent", UNIT_RATE),                             \
    X("min_bytes_per_s", spread_end(cell, cell->min), "Min", UNIT_RATE, SHOW_IF_UNLIKE_PREVIOUS), \
    X("min_node", text(cell->ranks ? nodes[cell->min_rank].name : NULL)),                         \
    X("max_bytes_per_s", spread_end(cell, cell->max), "Max", UNIT_RATE, SHOW_IF_UNLIKE_PREVIOUS), \
    X("max_node", text(cell->ranks ? nodes[cell->max_rank].name : NULL))
// clang-format on

static json_t *cell_json(const struct throughput *throughput, const struct rates *rates,
                         uint32_t series, size_t index)
{
    const struct node_figures *nodes = throughput->figures->nodes;
    const struct interval *interval = &throughput->own->intervals[index];
    const struct spread *cell = &rates->cells[series][index];
    return OBJECT(CELL_COLUMNS(AS_FIELD));
}

static bool is_measured(const struct rates *rates, uint32_t series)
{
    for (size_t i = 0; i < READABLE_INTERVALS; i++)
        if (rates->cells[series][i].ranks)
            return true;
    return false;
}

/* MPI's own count comes first, and even where it is unknown, so that no node is left out. */
static json_t *with_rows(json_t *rows, const struct throughput *throughput,
                         const struct rates *rates)
{
    for (uint32_t place = 0; place < SERIES_COUNT; place++) {
        const uint32_t series = (PAYLOAD + place) % SERIES_COUNT;
        if (series != PAYLOAD && !is_measured(rates, series))
            continue;
        for (size_t i = 0; i < throughput->own->count; i++)
            rows = array_with(rows, cell_json(throughput, rates, series, i));
    }
    return rows;
}

static json_t *keys_of(struct throughput *throughput)
{
    const struct figures *figures = throughput->figures;
    for (uint32_t r = figures->group.ranks; r > 0; r--) {
        uint32_t *first = &throughput->first_rank[figures->ranks[r - 1].node];
        throughput->next_rank[r - 1] = *first;
        *first = r;
    }
    const struct bands bands = bands_of(figures->node_count, MOST_BANDS);
    json_t *of_bands = json_array();
    for (size_t b = 0; b < bands.count; b++) {
        throughput->band = (struct rates){.first_node = band_first(bands, b)};
        throughput->band.last_node = band_last(bands, b);
        for (size_t n = throughput->band.first_node; n <= throughput->band.last_node; n++)
            add_node(throughput, (uint32_t)n);
        of_bands = with_rows(of_bands, throughput, &throughput->band);
    }
    throughput->whole.last_node = figures->node_count - 1;
    return OBJECT({"throughput", with_rows(json_array(), throughput, &throughput->whole)},
                  {"node_throughput", of_bands});
}

static json_t *build_throughput(const struct analysis *analysis)
{
    const struct figures *figures = analysis->figures;
    struct error err;
    struct throughput throughput = {
        .figures = figures,
        .own = timeline_create_blank(figures, &err),
        .first_rank = calloc(figures->node_count, sizeof *throughput.first_rank),
        .next_rank = calloc(figures->group.ranks, sizeof *throughput.next_rank),
    };
    json_t *keys = throughput.own && throughput.first_rank && throughput.next_rank
                       ? keys_of(&throughput)
                       : NULL;
    free(throughput.next_rank);
    free(throughput.first_rank);
    free(throughput.own);
    return keys;
}

// clang-format off
const struct view throughput_view = {
    "throughput", "throughput node_throughput", build_throughput, .needs = NEEDS_TIMELINE,
    .kept = KEPT_WITH_TIMELINE, .in_page = true, .is_binned = true, .whole_run_only = true,
    .tables = VIEW_TABLES(
        {"throughput", COLUMNS(CELL_COLUMNS(AS_COLUMN)),
         .text = {"Sent by all nodes together; min and max are of one node", .sampled = true}},
        {"node-throughput", COLUMNS(CELL_COLUMNS(AS_COLUMN)), .key = "node_throughput",
         .text = {"Sent by each node, or band of nodes", .sampled = true}}),
};
// clang-format on
