/* ports.h - what a node's ports moved, each byte once, from all of the node's parts. */
#pragma once

#include "aggregatord/analysis/model/figures.h"

enum { PORT_KIND_COUNT = WIRE__PORT_KIND__PORT_SLINGSHOT + 1 };

/* A newer agent's kind is unknown to us. */
static inline uint32_t port_kind_known(uint32_t kind)
{
    return kind < PORT_KIND_COUNT ? kind : WIRE__PORT_KIND__PORT_UNKNOWN;
}

const char *port_kind_name(uint32_t kind);

struct traffic_figures traffic_unknown(void);

/* Fills node->ports, in order of name. */
int ports_merge(struct node_figures *node, struct arena *arena, struct error *err);
