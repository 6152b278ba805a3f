/* known_nodes.h - logs nodes as they go and come back, and keeps their names across a restart. */
#pragma once

#include "aggregatord/ingest/agents.h"

#include <event2/event.h>

struct muster;

/* Puts the nodes that an earlier daemon of this database knew into the fleet. */
struct muster *muster_create(struct event_base *base, struct fleet *fleet, const char *database,
                             struct error *err);

/* Before the links are closed, so that their nodes are not remembered as gone. */
void muster_destroy(struct muster *muster);
