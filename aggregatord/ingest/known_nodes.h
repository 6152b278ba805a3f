/* known_nodes.h - logs nodes as they go and come back, and keeps their names across a restart. */
#pragma once

#include "aggregatord/ingest/agents.h"

#include <event2/event.h>

struct known_nodes;

/* Restores to `agents` the nodes that an earlier daemon of this database knew. */
struct known_nodes *known_nodes_create(struct event_base *base, struct agents *agents,
                                       const char *database, struct error *err);

/* Before the links are closed, so that their nodes are not remembered as gone. */
void known_nodes_destroy(struct known_nodes *known_nodes);
