/* peers.c - who sent how much to whom. */
#include "aggregatord/analysis/views/rows.h"

#include "aggregatord/analysis/figures/peers.h"
#include "aggregatord/analysis/model/membership.h"
#include "aggregatord/analysis/model/part.h"

/* Every pair of 316 ranks, or a 3-D halo of 16,000. JSON takes about 500 bytes of memory a row. */
enum { PEER_ROWS_MOST = 100000 };

// clang-format off
#define AMOUNT_COLUMNS(X)                                         \
    X("messages", count(peer->messages), "Messages", UNIT_COUNT), \
    X("bytes", count(peer->bytes), "Sent", UNIT_BYTES)

#define PEER_COLUMNS(X)                                                              \
    X("from", count(peer->from), "From", UNIT_NUMBER),                               \
    X("to", peer->to < 0 ? json_null() : json_integer(peer->to), "To", UNIT_NUMBER), \
    AMOUNT_COLUMNS(X)

#define SUMMED_PEER_COLUMNS(X)                                                              \
    X("from", text(name_of(peers, peer->from)), "From", UNIT_TEXT),                         \
    X("to", text(peer->to < 0 ? NULL : name_of(peers, (size_t)peer->to)), "To", UNIT_TEXT), \
    AMOUNT_COLUMNS(X)

#define SPREAD_COLUMNS(X)                                                    \
    X("peers", spread_object(&spreads.peers), "Peers", UNIT_COUNT),          \
    X("messages", spread_object(&spreads.messages), "Messages", UNIT_COUNT), \
    X("bytes", spread_object(&spreads.bytes), "Sent", UNIT_BYTES)
// clang-format on

static json_t *peer_json(const void *context, size_t index)
{
    const struct peer_row *peer = (const struct peer_row *)context + index;
    return OBJECT(PEER_COLUMNS(AS_FIELD));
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
    return OBJECT(SUMMED_PEER_COLUMNS(AS_FIELD));
}

static json_t *spreads_json(const struct figures *figures)
{
    struct error err;
    struct peer_spreads spreads;
    return peers_spread(figures, &spreads, &err) == 0 ? OBJECT(SPREAD_COLUMNS(AS_FIELD)) : NULL;
}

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

static json_t *build_peers(const struct analysis *analysis)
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

// clang-format off
const struct view peers_view = {
    "peers", "peers peers_left_out peers_rest peer_spreads node_peers node_peers_left_out "
             "node_peers_rest program_peers", build_peers,
    .tables = VIEW_TABLES(
        {"peers", COLUMNS(PEER_COLUMNS(AS_COLUMN)),
         .text = {"Point-to-point messages between world ranks",
                  .extremes_caption = "What one rank sends, point to point",
                  .extremes = COLUMNS(SPREAD_COLUMNS(AS_COLUMN)), .spreads_key = "peer_spreads"}},
        {"node-peers", COLUMNS(SUMMED_PEER_COLUMNS(AS_COLUMN)), .key = "node_peers",
         .text.caption = "Point-to-point messages between nodes"},
        {"program-peers", COLUMNS(SUMMED_PEER_COLUMNS(AS_COLUMN)), .key = "program_peers",
         .request = "programs", .text.caption = "Point-to-point messages between programs"}),
};
// clang-format on
