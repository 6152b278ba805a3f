/* groups.c - the views of nodes and their networks, of programs and of regions. */
#include "aggregatord/analysis/views/rows.h"

#include "aggregatord/analysis/figures/outliers.h"
#include "aggregatord/analysis/model/part.h"
#include "aggregatord/analysis/network/traffic.h"
#include "proto/limits.h"

#include <string.h>

/* Each takes a pass over the run. */
enum { MOST_PROGRAMS_OVER_TIME = 16 };

// clang-format off
#define TRAFFIC_COLUMNS(X, traffic)                                                            \
    X("tx_bytes", rounded((traffic).tx_bytes), "Sent", UNIT_BYTES),                            \
    X("rx_bytes", rounded((traffic).rx_bytes), "Received", UNIT_BYTES),                        \
    X("tx_bytes_per_s", real((traffic).tx_bytes_per_s), "Mean", UNIT_RATE),                    \
    X("peak_tx_bytes_per_s", real((traffic).peak_tx_bytes_per_s), "Peak", UNIT_RATE),          \
    X("utilization", real((traffic).utilization), "Utilisation", UNIT_RATIO),                  \
    X("link_bytes_per_s", real((traffic).link_bytes_per_s), "Link", UNIT_RATE, SHOW_IF_KNOWN), \
    X("errors", rounded((traffic).errors), "Errors", UNIT_COUNT, SHOW_IF_NONZERO),             \
    X("xmit_wait", rounded((traffic).xmit_wait), "Xmit wait", UNIT_COUNT, SHOW_IF_NONZERO)

#define PORT_COLUMNS(X)                                           \
    X("name", json_string(port->name), "Port", UNIT_TEXT),        \
    X("kind", text(port_kind_name(port->kind)), "Kind", UNIT_ID), \
    TRAFFIC_COLUMNS(X, port->traffic)

#define INTERCONNECT_COLUMNS(X)                                   \
    X("kind", text(interconnect->kind), "Interconnect", UNIT_ID), \
    TRAFFIC_COLUMNS(X, interconnect->traffic)

#define NODE_COLUMNS(X)                                                                        \
    X("node", text(node->name), "Node", UNIT_TEXT),                                            \
    X("ranks", count(node->group.ranks), "Ranks", UNIT_COUNT),                                 \
    GROUP_COLUMNS(X, &node->group),                                                            \
    X("outlier", text(outlier_side_name(node->outlier)), "Outlier", UNIT_TEXT, SHOW_IF_KNOWN), \
    X("shared", json_boolean(node->shared), "Shared", UNIT_YES_NO, SHOW_IF_NONZERO)

#define PROGRAM_COLUMNS(X)                                        \
    X("program", text(program->name), "Program", UNIT_TEXT),      \
    X("executable", text(program->executable)),                   \
    X("ranks", count(program->group.ranks), "Ranks", UNIT_COUNT), \
    GROUP_COLUMNS(X, &program->group),                            \
    X("load_balance_over_time", real(balance))

#define REGION_COLUMNS(X)                                                       \
    X("region", count(region->number), "Region", UNIT_NUMBER),                  \
    X("ranks", count(region->group.ranks), "Ranks", UNIT_COUNT),                \
    X("entries", count(region->group.entries), "Entries", UNIT_COUNT),          \
    GROUP_TIME_COLUMNS(X, &region->group),                                      \
    X("load_balance", real(region->group.load_balance), "Balance", UNIT_RATIO), \
    X("slowest_rank", rounded(region->slowest_rank)),                           \
    GROUP_SPREAD_COLUMNS(X, &region->group),                                    \
    X("calls", count(region->group.calls), "Calls", UNIT_COUNT),                \
    X("sent_bytes", count(region->group.sent_bytes), "Sent", UNIT_BYTES),       \
    X("received_bytes", count(region->group.received_bytes), "Received", UNIT_BYTES)
// clang-format on

static json_t *port_json(const void *context, size_t index)
{
    const struct port_figures *port = (const struct port_figures *)context + index;
    return OBJECT(PORT_COLUMNS(AS_FIELD));
}

static json_t *interconnect_json(const void *context, size_t index)
{
    const struct interconnect *interconnect = (const struct interconnect *)context + index;
    return OBJECT(INTERCONNECT_COLUMNS(AS_FIELD));
}

static json_t *node_json(const void *context, size_t index)
{
    const struct node_figures *node = (const struct node_figures *)context + index;
    const struct interconnects kinds = traffic_by_kind_of_node(node);
    return OBJECT(NODE_COLUMNS(AS_FIELD),
                  {"interconnects", array_of(kinds.rows, kinds.count, interconnect_json)},
                  {"ports", array_of(node->ports, node->port_count, port_json)});
}

static json_t *program_json(const void *context, size_t index)
{
    const struct analysis *analysis = context;
    const struct figures *figures = analysis->figures;
    const struct program_figures *program = &figures->programs[index];
    double balance = NAN;
    struct error err;
    if (figures->program_count <= MOST_PROGRAMS_OVER_TIME &&
        timeline_program_balance(analysis->fine, figures, (uint32_t)index, &balance, &err) != 0)
        return NULL;
    return OBJECT(PROGRAM_COLUMNS(AS_FIELD));
}

static json_t *region_json(const void *context, size_t index)
{
    const struct region_figures *region = (const struct region_figures *)context + index;
    return OBJECT(REGION_COLUMNS(AS_FIELD));
}

static json_t *build_nodes(const struct analysis *analysis)
{
    const struct figures *figures = analysis->figures;
    return OBJECT({"nodes", array_of(figures->nodes, figures->node_count, node_json)});
}

static json_t *build_interconnects(const struct analysis *analysis)
{
    const struct interconnects all = traffic_by_kind(analysis->figures, analysis->fine);
    return OBJECT({"interconnects", array_of(all.rows, all.count, interconnect_json)});
}

static int lowest_first(const void *left, const void *right)
{
    const struct region_figures *a = left, *b = right;
    return ORDER(a->number, b->number);
}

static double rank_seconds_of(const struct region_figures *region)
{
    return fmax((region->group.mpi_s + region->group.compute_s) * region->group.ranks, 0);
}

static int longest_first(const void *left, const void *right)
{
    const int order = ORDER(rank_seconds_of(right), rank_seconds_of(left));
    return order ? order : lowest_first(left, right);
}

static json_t *build_regions(const struct analysis *analysis)
{
    const struct figures *figures = analysis->figures;
    const size_t total = figures->region_count;
    if (total <= LIMIT_REGIONS)
        return OBJECT({"regions", array_of(figures->regions, total, region_json)});
    struct region_figures *regions = malloc(total * sizeof *regions);
    if (!regions)
        return NULL;
    qsort(memcpy(regions, figures->regions, total * sizeof *regions), total, sizeof *regions,
          longest_first);
    qsort(regions, LIMIT_REGIONS, sizeof *regions, lowest_first);
    json_t *rows = array_of(regions, LIMIT_REGIONS, region_json);
    free(regions);
    return OBJECT({"regions", rows});
}

static json_t *build_programs(const struct analysis *analysis)
{
    const struct figures *figures = analysis->figures;
    return OBJECT({"programs", array_of(analysis, figures->program_count, program_json)},
                  {"program_peers", rows_program_peers(figures)});
}

/* Every node's rows under `key`, each with its node's name. */
static json_t *gather_of_nodes(const json_t *report, const char *key)
{
    json_t *rows = json_array(), *node, *own;
    size_t n, i;
    json_array_foreach(json_object_get(report, "nodes"), n, node)
        json_array_foreach(json_object_get(node, key), i, own)
            rows = array_with(
                rows, object_with(json_copy(own),
                                  OBJECT({"node", json_incref(json_object_get(node, "node"))})));
    return rows;
}

static json_t *gather_ports(json_t *report)
{
    return gather_of_nodes(report, "ports");
}

static json_t *gather_interconnects(json_t *report)
{
    return gather_of_nodes(report, "interconnects");
}

static const char traffic_order[] =
    "node name kind tx_bytes rx_bytes tx_bytes_per_s peak_tx_bytes_per_s utilization errors "
    "xmit_wait";

static const char group_order[] =
    "node program executable ranks wall_s compute_s mpi_s mpi_pct wait_s transfer_s unclassified_s "
    "openmp_threads serial_s parallel_s openmp_imbalance_s load_balance load_balance_over_time "
    "slowest_rank sent_bytes sent_bytes_per_s off_node_bytes calls collective_calls on_node_bytes "
    "unrouted_bytes outlier shared";

// clang-format off
#define NODE COLUMN("node", "Node")
#define PROGRAM COLUMN("program", "Program")
#define REGION COLUMN("region", "Region", UNIT_NUMBER)

#define GROUP_TEXT(name)                                                           \
    .slowest_first = true, .extremes_caption = "Compute and MPI time of one rank", \
    .extremes = COLUMNS(name, EXTREMES("compute_", "Compute min", "compute_s"),    \
                        EXTREMES("mpi_", "MPI min", "mpi_s"))

#define GROUP_PAGE(...)                                                                           \
    .barred_key = "compute_s", .columns = COLUMNS(__VA_ARGS__,                                    \
        COLUMN("ranks", "Ranks", UNIT_COUNT), COLUMN("compute_s", "Compute", UNIT_SECONDS),       \
        COLUMN("mpi_s", "MPI", UNIT_SECONDS), COLUMN("wait_s", "Wait", UNIT_SECONDS),             \
        COLUMN("mpi_pct", "In MPI", UNIT_PERCENT), COLUMN("load_balance", "Balance", UNIT_RATIO), \
        COLUMN("compute_max_s", "Slowest", UNIT_RANK_SECONDS),                                    \
        COLUMN("sent_bytes", "Sent", UNIT_BYTES),                                                 \
        COLUMN("sent_bytes_per_s", "Throughput", UNIT_RATE))

const struct view nodes_view = {
    "nodes", "nodes", build_nodes, .kept = KEPT_WITH_NODES, .in_page = true,
    .tables = VIEW_TABLES(
        {"nodes", COLUMNS(NODE_COLUMNS(AS_COLUMN)), group_order,
         .text = {"Nodes; times are means over ranks, bytes are MPI's payload", GROUP_TEXT(NODE),
                  .hidden = "wall_s transfer_s slowest_rank", .charted_key = "compute_s"},
         .page = {"Nodes", "Times are means over ranks; bytes are MPI's payload.",
                  GROUP_PAGE(NODE)}},
        {"node-interconnects", COLUMNS(NODE, INTERCONNECT_COLUMNS(AS_COLUMN)), traffic_order,
         .gather = gather_interconnects, .whole_run_only = true,
         .text.caption = "Interconnects of each node"},
        {"ports", COLUMNS(NODE, PORT_COLUMNS(AS_COLUMN)), traffic_order,
         .gather = gather_ports, .whole_run_only = true,
         .text.caption = "Ports; they count all of a node's traffic, not only this run's"}),
};

const struct view interconnects_view = {
    "interconnects", "interconnects", build_interconnects, .needs = NEEDS_TIMELINE,
    .kept = KEPT_WITH_SUMMARY, .in_summary = true, .whole_run_only = true,
    .tables = VIEW_TABLES({
        "interconnects", COLUMNS(INTERCONNECT_COLUMNS(AS_COLUMN)), traffic_order,
        .request = "summary,nodes",
        .text.caption = "Interconnects; ports count all of a node's traffic, not only this run's",
        .page = {"Interconnects", "Ports count all of a node's traffic, not only this run's.",
                 .barred_key = "tx_bytes", COLUMNS(
            COLUMN("kind", "Kind"), COLUMN("tx_bytes", "Sent", UNIT_BYTES),
            COLUMN("rx_bytes", "Received", UNIT_BYTES), COLUMN("tx_bytes_per_s", "Mean", UNIT_RATE),
            COLUMN("peak_tx_bytes_per_s", "Peak", UNIT_RATE),
            COLUMN("utilization", "Utilisation", UNIT_RATIO),
            COLUMN("errors", "Errors", UNIT_COUNT))}}),
};

/* The table of programs has no room for another column. */
static const struct view_table balance_of_programs[] = {
    {"programs", COLUMNS(PROGRAM, COLUMN("load_balance", "Of the totals", UNIT_RATIO),
                         COLUMN("load_balance_over_time", "Over time", UNIT_RATIO)),
     .text = {"Load balance; it is lower over time if the slowest rank changes",
              .slowest_first = true}},
    {0}};

const struct view programs_view = {
    "programs", "programs program_peers", build_programs, .needs = USES_TIMELINE,
    .kept = KEPT_WITH_SUMMARY, .in_summary = true,
    .tables = VIEW_TABLES({
        "programs", COLUMNS(PROGRAM_COLUMNS(AS_COLUMN)), group_order,
        .text = {"Programs; compute and MPI are means over ranks", GROUP_TEXT(PROGRAM),
                 .hidden = "transfer_s off_node_bytes", .parts = balance_of_programs},
        .page = {"Programs", "Times are means over ranks.", GROUP_PAGE(PROGRAM)}}),
};

const struct view regions_view = {
    "regions", "regions", build_regions, .kept = KEPT_WITH_SUMMARY, .in_summary = true,
    .tables = VIEW_TABLES({
        "regions", COLUMNS(REGION_COLUMNS(AS_COLUMN)),
        .order = "region ranks entries wall_s compute_s mpi_s mpi_pct load_balance slowest_rank "
                 "calls sent_bytes received_bytes",
        .text = {"Regions; compute and MPI are means over the ranks that entered, counts are sums",
                 GROUP_TEXT(REGION), .hidden = "mpi_pct"},
        .page = {"Regions", "Times are means over the ranks that entered.",
                 GROUP_PAGE(REGION, COLUMN("entries", "Entries", UNIT_COUNT))}}),
};
// clang-format on
