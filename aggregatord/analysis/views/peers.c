/* peers.c - who sent how much to whom. */
#include "aggregatord/analysis/views/rows.h"

#include "aggregatord/analysis/figures/peers.h"
#include "aggregatord/analysis/model/membership.h"
#include "aggregatord/analysis/model/part.h"
#include "aggregatord/analysis/views/json.h"

/* Every pair of 316 ranks, or a 3-D halo of 16,000. JSON takes about 500 bytes of memory a row. */
enum { PEER_ROWS_MOST = 100000 };

// clang-format off
static json_t *peer_json(const void *context, size_t index)
{
    const struct peer_row *peer = (const struct peer_row *)context + index;
    return OBJECT(
        {"from", count(peer->from)},
        {"to", peer->to < 0 ? json_null() : json_integer(peer->to)},
        {"messages", count(peer->messages)},
        {"bytes", count(peer->bytes)});
}

struct summed_peers {
    const struct peer_row *rows;
    const struct membership *membership;
    enum peer_level level;
};

static const char *name_of(const struct summed_peers *peers, size_t row)
{
    return peers->level == PEERS_OF_NODES ? peers->membership->nodes[row].name
                                          : peers->membership->programs[row].name;
}

static json_t *summed_peer_json(const void *context, size_t index)
{
    const struct summed_peers *peers = context;
    const struct peer_row *peer = &peers->rows[index];
    return OBJECT(
        {"from", text(name_of(peers, peer->from))},
        {"to", text(peer->to < 0 ? NULL : name_of(peers, (size_t)peer->to))},
        {"messages", count(peer->messages)},
        {"bytes", count(peer->bytes)});
}

static json_t *spreads_json(const struct figures *figures)
{
    struct error err;
    struct peer_spreads spreads;
    if (peers_spread(figures, &spreads, &err) != 0)
        return NULL;
    return OBJECT(
        {"peers", spread_object(&spreads.peers)},
        {"messages", spread_object(&spreads.messages)},
        {"bytes", spread_object(&spreads.bytes)});
}
// clang-format on

static size_t rows_given(size_t total)
{
    return total < PEER_ROWS_MOST ? total : PEER_ROWS_MOST;
}

static json_t *rest_json(const struct peer_row *rows, size_t total)
{
    uint64_t messages = 0, bytes = 0;
    for (size_t i = rows_given(total); i < total; i++) {
        messages = count_sum(messages, rows[i].messages);
        bytes = count_sum(bytes, rows[i].bytes);
    }
    return OBJECT({"messages", count(messages)}, {"bytes", count(bytes)});
}

/* `rest` may be NULL. */
static json_t *summed_json(const struct figures *figures, enum peer_level level, size_t *total,
                           json_t **rest)
{
    struct error err;
    *total = 0;
    struct peer_row *rows = peers_summed(figures, level, total, &err);
    const struct summed_peers peers = {rows, figures->membership, level};
    json_t *array = rows ? array_of(&peers, rows_given(*total), summed_peer_json) : NULL;
    if (rest)
        *rest = rows ? rest_json(rows, *total) : NULL;
    free(rows);
    return array;
}

json_t *rows_program_peers(const struct figures *figures)
{
    size_t total;
    return summed_json(figures, PEERS_OF_PROGRAMS, &total, NULL);
}

json_t *rows_peers(const struct analysis *analysis)
{
    const struct figures *figures = analysis->figures;
    struct error err;
    size_t pairs, node_pairs;
    struct peer_row *peers = peers_list(figures, &pairs, &err);
    if (!peers)
        return NULL;
    json_t *of_ranks = array_of(peers, rows_given(pairs), peer_json);
    json_t *rest = rest_json(peers, pairs), *node_rest;
    free(peers);
    json_t *of_nodes = summed_json(figures, PEERS_OF_NODES, &node_pairs, &node_rest);
    return OBJECT({"peers", of_ranks}, {"peers_left_out", count(pairs - rows_given(pairs))},
                  {"peers_rest", rest}, {"peer_spreads", spreads_json(figures)},
                  {"node_peers", of_nodes},
                  {"node_peers_left_out", count(node_pairs - rows_given(node_pairs))},
                  {"node_peers_rest", node_rest}, {"program_peers", rows_program_peers(figures)});
}
