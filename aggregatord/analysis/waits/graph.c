#include "aggregatord/analysis/waits/graph.h"

#include "common/array.h"

#include <stdlib.h>

void wait_graph_link(struct wait_graph *graph, uint32_t waiter, uint32_t late)
{
    if (graph->edge_count == graph->edge_room) {
        graph->lacks_memory |= !ARRAY_RESERVE(graph->edges, graph->edge_room, 1);
        if (graph->lacks_memory)
            return;
        graph->edge_room++;
    }
    graph->edges[graph->edge_count++] = (struct wait_edge){waiter, graph->nodes[late].last_edge};
    graph->nodes[late].last_edge = graph->edge_count;
    graph->nodes[waiter].has_needs = true;
}

/* To all that wait for the node, through whomever, and are not settled yet. */
static void spread(const struct wait_graph *graph, uint32_t from, enum time_part part)
{
    const struct instant_note *origin = part == PART_UNCLASSIFIED ? NULL : graph->nodes[from].note;
    uint32_t count = 0;
    graph->queue[count++] = from;
    for (uint32_t next = 0; next < count; next++)
        for (uint32_t edge = graph->nodes[graph->queue[next]].last_edge; edge;
             edge = graph->edges[edge - 1].previous) {
            const uint32_t waiter = graph->edges[edge - 1].waiter;
            struct wait_node *node = &graph->nodes[waiter];
            if (node->part != PART_NONE || node->is_root)
                continue;
            node->part = (uint8_t)part;
            node->origin = origin;
            graph->queue[count++] = waiter;
        }
}

static int latest_first(const void *left, const void *right, void *nodes)
{
    const struct wait_node *a = (const struct wait_node *)nodes + *(const uint32_t *)left;
    const struct wait_node *b = (const struct wait_node *)nodes + *(const uint32_t *)right;
    return a->due != b->due ? ORDER(b->due, a->due) : ORDER(a, b);
}

static bool is_in_file(const struct wait_node *node)
{
    return node->note && NOTE_VALUE(node->note, flags) & INSTANT_IN_FILE;
}

static bool is_root(const struct wait_node *node)
{
    return node->is_root;
}

static bool is_unknown(const struct wait_node *node)
{
    return node->part == PART_NONE && !node->is_root && node->is_unknown;
}

static bool moves_data(const struct wait_node *node)
{
    return node->part == PART_NONE && !node->is_root && !node->has_needs;
}

/* What is left by then waits in a circle, as two ranks do whose messages cross. */
static bool is_unsettled(const struct wait_node *node)
{
    return node->part == PART_NONE && !node->is_root && node->note;
}

/* Of several that a rank waits for, the one that comes last is the cause. */
static void settle(const struct wait_graph *graph, bool (*is_source)(const struct wait_node *node),
                   enum time_part part)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < graph->node_count; i++)
        if (is_source(&graph->nodes[i]))
            graph->order[count++] = i;
    uint32_t awaited = 0;
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t node = graph->order[i];
        if (graph->nodes[node].last_edge) {
            graph->order[i] = graph->order[awaited];
            graph->order[awaited++] = node;
        }
    }
    qsort_r(graph->order, awaited, sizeof *graph->order, latest_first, graph->nodes);
    for (uint32_t i = 0; i < count; i++) {
        struct wait_node *node = &graph->nodes[graph->order[i]];
        if (node->part != PART_NONE)
            continue;
        if (!node->is_root) {
            node->part = (uint8_t)part;
            node->origin = part == PART_TRANSFER ? node->note : NULL;
        }
        spread(graph, graph->order[i], part);
    }
}

void wait_graph_settle(struct wait_graph *graph)
{
    struct wait_node *const end = graph->nodes + graph->node_count;
    for (struct wait_node *node = graph->nodes; node < end; node++)
        node->is_root |= is_in_file(node) && !node->has_needs;
    settle(graph, is_root, PART_WAIT);
    settle(graph, is_unknown, PART_UNCLASSIFIED);
    settle(graph, moves_data, PART_TRANSFER);
    settle(graph, is_unsettled, PART_TRANSFER);
    for (const struct wait_node *node = graph->nodes; node < end && node->note; node++) {
        const bool is_file = is_in_file(node) && node->part != PART_WAIT;
        node->note->part = is_file ? PART_FILE : node->part;
        node->note->origin = is_file ? NULL : node->origin;
        if (node->note->part == PART_TRANSFER && !node->origin)
            node->note->origin = node->note;
    }
    graph->node_count = graph->edge_count = 0;
}
