#include "aggregatord/analysis/network/traffic.h"

#include "aggregatord/analysis/figures/group.h"
#include "aggregatord/analysis/model/membership.h"

#include <string.h>

static void add_port(struct traffic_figures *sum, const struct traffic_figures *port)
{
    sum->tx_bytes = known_sum(sum->tx_bytes, port->tx_bytes);
    sum->rx_bytes = known_sum(sum->rx_bytes, port->rx_bytes);
    sum->tx_bytes_per_s = known_sum(sum->tx_bytes_per_s, port->tx_bytes_per_s);
    sum->peak_tx_bytes_per_s = fmax(sum->peak_tx_bytes_per_s, port->peak_tx_bytes_per_s);
    sum->utilization = fmax(sum->utilization, port->utilization);
    sum->link_bytes_per_s = fmax(sum->link_bytes_per_s, port->link_bytes_per_s);
    sum->errors = known_sum(sum->errors, port->errors);
    sum->xmit_wait = known_sum(sum->xmit_wait, port->xmit_wait);
}

bool traffic_sum_kind(const struct node_figures *nodes, size_t count, uint32_t kind,
                      struct traffic_figures *sum)
{
    bool present = false;
    *sum = traffic_unknown();
    for (const struct node_figures *node = nodes; node < nodes + count; node++)
        for (size_t p = 0; p < node->port_count; p++)
            if (node->ports[p].kind == kind) {
                add_port(sum, &node->ports[p].traffic);
                present = true;
            }
    return present;
}

/* The ports' peaks came at different times, so they do not add up; the timeline's rates do. */
static double peak_of(const struct traffic_figures *sum, const struct timeline *fine, uint32_t kind)
{
    if (isnan(sum->peak_tx_bytes_per_s))
        return NAN;
    double peak = fmax(sum->peak_tx_bytes_per_s, sum->tx_bytes_per_s);
    for (size_t i = 0; fine && i < fine->count; i++)
        peak = fmax(peak, fine->intervals[i].tx_bytes_per_s[kind]);
    return peak;
}

static struct traffic_figures shared_memory_of(const struct group_figures *group)
{
    struct traffic_figures traffic = traffic_unknown();
    traffic.tx_bytes = (double)group->routes.on_node_bytes;
    traffic.tx_bytes_per_s = group->sent_bytes_per_s;
    if (group->routes.on_node_bytes < group->sent_bytes)
        traffic.tx_bytes_per_s *= traffic.tx_bytes / (double)group->sent_bytes;
    return traffic;
}

static int most_bytes_first(const void *left, const void *right)
{
    const struct interconnect *a = left;
    const struct interconnect *b = right;
    const int order = ORDER(fmax(b->traffic.tx_bytes, -1), fmax(a->traffic.tx_bytes, -1));
    return order ? order : strcmp(a->kind, b->kind);
}

static struct interconnects list_kinds(const struct node_figures *nodes, size_t count,
                                       const struct timeline *fine,
                                       const struct traffic_figures *shared)
{
    struct interconnects all = {0};
    for (uint32_t kind = 0; kind < PORT_KIND_COUNT; kind++) {
        struct traffic_figures sum;
        if (!traffic_sum_kind(nodes, count, kind, &sum))
            continue;
        const bool timed = count == 1 || (fine && fine->count > 0);
        sum.peak_tx_bytes_per_s = timed ? peak_of(&sum, fine, kind) : NAN;
        all.rows[all.count++] = (struct interconnect){port_kind_name(kind), sum};
    }
    if (shared)
        all.rows[all.count++] = (struct interconnect){SHARED_MEMORY, *shared};
    qsort(all.rows, all.count, sizeof *all.rows, most_bytes_first);
    return all;
}

struct interconnects traffic_by_kind(const struct figures *figures, const struct timeline *fine)
{
    struct traffic_figures shared = shared_memory_of(&figures->group);
    if (is_on_one_node(figures))
        shared.rx_bytes = (double)figures->group.received_bytes;
    const bool used = shared.tx_bytes > 0 || (is_on_one_node(figures) && figures->group.wall_s > 0);
    const struct timeline *rates = !group_has_gaps(&figures->group) ? fine : NULL;
    return list_kinds(figures->nodes, figures->node_count, rates, used ? &shared : NULL);
}

struct interconnects traffic_by_kind_of_node(const struct node_figures *node)
{
    const struct traffic_figures shared = shared_memory_of(&node->group);
    return list_kinds(node, 1, NULL, shared.tx_bytes > 0 ? &shared : NULL);
}

const struct port_figures *traffic_busiest_port(const struct node_figures *node, uint32_t kind)
{
    const struct port_figures *busiest = NULL;
    for (size_t p = 0; p < node->port_count; p++)
        if (node->ports[p].kind == kind &&
            traffic_moved_bytes(&node->ports[p]) > (busiest ? traffic_moved_bytes(busiest) : 0))
            busiest = &node->ports[p];
    return busiest;
}
