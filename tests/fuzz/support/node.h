/* node.h - an agent's node_ranks, and segments to offer it. Every record that it makes must pass
 * the aggregator's check. */
#pragma once

#include "agentd/attach/node_ranks.h"
#include "tests/fuzz/support/input.h"

struct node {
    struct event_base *base;
    struct node_ranks *node_ranks;
    struct loss_log loss_log;
    size_t records;
};

void node_start(struct node *node);
void node_stop(struct node *node);

struct forged {
    int fd;
    struct segment *segment;
};

/* A sound segment of a rank that has just left MPI_Init. */
struct forged node_forge(uint32_t rank, uint32_t world_size, bool sealed);
void node_discard(struct forged forged);

/* A new pidfd of a process that has ended; -1 where the kernel has none. */
int node_dead_pidfd(void);
