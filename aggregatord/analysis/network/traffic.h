/* traffic.h - traffic by kind of network. */
#pragma once

#include "aggregatord/analysis/timeline/timeline.h"

#define SHARED_MEMORY "shared-memory"

struct interconnect {
    const char *kind;
    struct traffic_figures traffic;
};

struct interconnects {
    struct interconnect rows[PORT_KIND_COUNT + 1]; /* with shared memory; most bytes first */
    size_t count;
};

struct interconnects traffic_by_kind(const struct figures *figures, const struct timeline *fine);

struct interconnects traffic_by_kind_of_node(const struct node_figures *node);

/* Returns whether the nodes have a port of the kind. */
bool traffic_sum_kind(const struct node_figures *nodes, size_t count, uint32_t kind,
                      struct traffic_figures *sum);

static inline double traffic_moved_bytes(const struct port_figures *port)
{
    return port->traffic.tx_bytes + port->traffic.rx_bytes;
}

/* NULL if none of the kind has moved a byte. */
const struct port_figures *traffic_busiest_port(const struct node_figures *node, uint32_t kind);
