/* groups.c - the views of nodes and their networks, of programs and of regions. */
#include "aggregatord/analysis/views/rows.h"

#include "aggregatord/analysis/figures/outliers.h"
#include "aggregatord/analysis/model/part.h"
#include "aggregatord/analysis/network/traffic.h"
#include "aggregatord/analysis/views/json.h"
#include "proto/limits.h"

#include <string.h>

/* Each takes a pass over the run. */
enum { MOST_PROGRAMS_OVER_TIME = 16 };

// clang-format off
#define TRAFFIC_FIELDS(traffic)                                    \
    {"tx_bytes", rounded((traffic)->tx_bytes)},                    \
    {"rx_bytes", rounded((traffic)->rx_bytes)},                    \
    {"tx_bytes_per_s", real((traffic)->tx_bytes_per_s)},           \
    {"peak_tx_bytes_per_s", real((traffic)->peak_tx_bytes_per_s)}, \
    {"utilization", real((traffic)->utilization)},                 \
    {"link_bytes_per_s", real((traffic)->link_bytes_per_s)},       \
    {"errors", rounded((traffic)->errors)},                        \
    {"xmit_wait", rounded((traffic)->xmit_wait)}

static json_t *port_json(const void *context, size_t index)
{
    const struct port_figures *port = (const struct port_figures *)context + index;
    return OBJECT(
        {"name", json_string(port->name)},
        {"kind", text(port_kind_name(port->kind))},
        TRAFFIC_FIELDS(&port->traffic));
}

static json_t *interconnect_json(const void *context, size_t index)
{
    const struct interconnect *interconnect = (const struct interconnect *)context + index;
    return OBJECT(
        {"kind", text(interconnect->kind)},
        TRAFFIC_FIELDS(&interconnect->traffic));
}

static json_t *node_json(const void *context, size_t index)
{
    const struct node_figures *node = (const struct node_figures *)context + index;
    const struct interconnects kinds = interconnects_of_node(node);
    return OBJECT(
        {"node", text(node->name)},
        {"ranks", count(node->group.ranks)},
        GROUP_FIELDS(&node->group),
        {"outlier", text(outlier_side_name(node->outlier))},
        {"shared", json_boolean(node->shared)},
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
    return OBJECT(
        {"program", text(program->name)},
        {"executable", text(program->executable)},
        {"ranks", count(program->group.ranks)},
        GROUP_FIELDS(&program->group),
        {"load_balance_over_time", real(balance)});
}

static json_t *region_json(const void *context, size_t index)
{
    const struct region_figures *region = (const struct region_figures *)context + index;
    const struct group_figures *group = &region->group;
    return OBJECT(
        {"region", count(region->number)},
        {"ranks", count(group->ranks)},
        {"entries", count(group->entries)},
        {"wall_s", real(group->wall_s)},
        {"mpi_s", real(group->mpi_s)},
        {"compute_s", real(group->compute_s)},
        {"mpi_pct", real(group->mpi_pct)},
        {"load_balance", real(group->load_balance)},
        {"slowest_rank", rounded(region->slowest_rank)},
        GROUP_SPREAD_FIELDS(group),
        {"calls", count(group->calls)},
        {"sent_bytes", count(group->sent_bytes)},
        {"received_bytes", count(group->received_bytes)});
}
// clang-format on

json_t *rows_nodes(const struct analysis *analysis)
{
    const struct figures *figures = analysis->figures;
    return OBJECT({"nodes", array_of(figures->nodes, figures->node_count, node_json)});
}

json_t *rows_interconnects(const struct analysis *analysis)
{
    const struct interconnects all = interconnects_of(analysis->figures, analysis->fine);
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

json_t *rows_regions(const struct analysis *analysis)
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

json_t *rows_programs(const struct analysis *analysis)
{
    const struct figures *figures = analysis->figures;
    return OBJECT({"programs", array_of(analysis, figures->program_count, program_json)},
                  {"program_peers", rows_program_peers(figures)});
}
