/* graph.h - who waits for whom at one instant, and the causes that follow from that. */
#pragma once

#include "aggregatord/analysis/model/instant_note.h"

/* A rank, or a collective that stands between its absent members and those that are in it. */
struct wait_node {
    struct instant_note *note; /* NULL for a collective */
    const struct instant_note *origin;
    uint32_t last_edge; /* of those who wait for it, plus 1 */
    uint32_t due;       /* of a root: when it does what is awaited, as Instants.after */
    uint8_t part;       /* enum time_part; PART_NONE until it is settled */
    bool is_root;       /* outside MPI, or in file I/O */
    bool is_unknown;    /* it may need a rank of which nothing is known */
    bool has_needs;
};

struct wait_graph {
    struct wait_node *nodes;
    uint32_t node_count;
    struct wait_edge {
        uint32_t waiter;
        uint32_t previous; /* plus 1 */
    } * edges;
    uint32_t edge_count;
    uint32_t *order; /* these two have room for all nodes */
    uint32_t *queue;
    size_t edge_room;
    bool lacks_memory;
};

/* The waiter cannot go on until the late one has done something more. */
void wait_graph_link(struct wait_graph *graph, uint32_t waiter, uint32_t late);

/* Gives each note in MPI its part and origin, and empties the graph. */
void wait_graph_settle(struct wait_graph *graph);
