#include "aggregatord/analysis/figures/peers.h"

#include "aggregatord/analysis/figures/caps.h"
#include "aggregatord/analysis/figures/regions.h"

/* The row for all other peers, -1, comes last. */
static int by_pair(const void *left, const void *right)
{
    const struct peer_row *a = left, *b = right;
    return a->from != b->from ? ORDER(a->from, b->from) : ORDER((uint32_t)a->to, (uint32_t)b->to);
}

static int most_bytes_first(const void *left, const void *right)
{
    const struct peer_row *a = left, *b = right;
    return a->bytes != b->bytes ? ORDER(b->bytes, a->bytes) : by_pair(a, b);
}

static struct peer_row *rows_for_all_pairs(const struct figures *figures, struct error *err)
{
    size_t most = 0;
    for (size_t s = 0; s < figures->membership->placed_count; s++)
        most += placed_peers(&figures->membership->placed_parts[s], figures)->n_member;
    return rows_create(most, sizeof(struct peer_row), err);
}

struct peer_row *peers_list(const struct figures *figures, size_t *count, struct error *err)
{
    const struct membership *membership = figures->membership;
    struct peer_row *rows = rows_for_all_pairs(figures, err);
    if (!rows)
        return NULL;
    *count = 0;
    for (size_t s = 0; s < membership->placed_count; s++) {
        const struct placed_part *placed = &membership->placed_parts[s];
        const Wire__Peers *table = placed_peers(placed, figures);
        for (size_t i = 0; i < table->n_member; i++)
            if (placed_part_rank(placed, figures, table->member[i]))
                rows[(*count)++] = (struct peer_row){.from = placed->members[table->member[i]].rank,
                                                     .to = table->peer[i],
                                                     .messages = count_sum(0, table->messages[i]),
                                                     .bytes = count_sum(0, table->bytes[i])};
    }
    qsort(rows, *count, sizeof *rows, most_bytes_first);
    return rows;
}

/* NULL for a peer that is not listed or has not reported. */
static const struct part_rank *receiver_of(const struct membership *membership, int32_t peer)
{
    return peer < 0 ? NULL : membership_find(membership, (uint32_t)peer);
}

/* Adds up neighbours of the same pair, and returns how many rows are left. */
static size_t merge_pairs(struct peer_row *rows, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (kept == 0 || by_pair(&rows[kept - 1], &rows[i]) != 0) {
            rows[kept++] = rows[i];
            continue;
        }
        rows[kept - 1].messages = count_sum(rows[kept - 1].messages, rows[i].messages);
        rows[kept - 1].bytes = count_sum(rows[kept - 1].bytes, rows[i].bytes);
    }
    return kept;
}

static uint32_t place_of(const struct part_rank *member, enum peer_level level)
{
    return level == PEERS_OF_NODES ? member->node : member->program;
}

/* Adjacent rows are mostly of one pair and are summed here, so most of `rows` is never touched. */
static size_t add_summed_rows(struct peer_row *rows, size_t count, const struct figures *figures,
                              enum peer_level level, const struct placed_part *placed)
{
    const Wire__Peers *table = placed_peers(placed, figures);
    for (size_t i = 0; i < table->n_member; i++) {
        const struct rank_figures *sender = placed_part_rank(placed, figures, table->member[i]);
        const struct part_rank *receiver = receiver_of(figures->membership, table->peer[i]);
        if (!sender)
            continue;
        const uint32_t from = place_of(sender->member, level);
        const int32_t to = receiver ? (int32_t)place_of(receiver, level) : -1;
        if (count == 0 || rows[count - 1].from != from || rows[count - 1].to != to)
            rows[count++] = (struct peer_row){.from = from, .to = to};
        struct peer_row *row = &rows[count - 1];
        row->messages = count_sum(row->messages, table->messages[i]);
        row->bytes = count_sum(row->bytes, table->bytes[i]);
    }
    return count;
}

struct peer_row *peers_summed(const struct figures *figures, enum peer_level level, size_t *count,
                              struct error *err)
{
    struct peer_row *rows = rows_for_all_pairs(figures, err);
    if (!rows)
        return NULL;
    *count = 0;
    for (size_t s = 0; s < figures->membership->placed_count; s++)
        *count =
            add_summed_rows(rows, *count, figures, level, &figures->membership->placed_parts[s]);
    qsort(rows, *count, sizeof *rows, by_pair);
    *count = merge_pairs(rows, *count);
    qsort(rows, *count, sizeof *rows, most_bytes_first);
    return rows;
}

struct sender {
    double peers;
    double messages;
    double bytes;
    bool has_unlisted; /* peers that are summed in one row */
};

static void add_senders(struct sender *senders, const struct figures *figures,
                        const struct placed_part *placed)
{
    const Wire__Peers *table = placed_peers(placed, figures);
    for (size_t i = 0; i < table->n_member; i++) {
        const struct rank_figures *rank = placed_part_rank(placed, figures, table->member[i]);
        if (!rank)
            continue;
        struct sender *sender = &senders[rank - figures->ranks];
        sender->peers += table->peer[i] >= 0;
        sender->has_unlisted |= table->peer[i] < 0;
        sender->messages += (double)table->messages[i];
        sender->bytes += (double)table->bytes[i];
    }
}

int peers_spread(const struct figures *figures, struct peer_spreads *spreads, struct error *err)
{
    struct sender *senders = rows_create(figures->group.ranks, sizeof *senders, err);
    if (!senders)
        return -1;
    for (size_t s = 0; s < figures->membership->placed_count; s++)
        add_senders(senders, figures, &figures->membership->placed_parts[s]);
    *spreads = (struct peer_spreads){0};
    for (size_t r = 0; r < figures->group.ranks; r++) {
        if (!window_has_opened(&figures->ranks[r]))
            continue;
        if (senders[r].peers > 0 || !senders[r].has_unlisted)
            spread_add(&spreads->peers, senders[r].peers, figures->ranks[r].rank);
        spread_add(&spreads->messages, senders[r].messages, figures->ranks[r].rank);
        spread_add(&spreads->bytes, senders[r].bytes, figures->ranks[r].rank);
    }
    free(senders);
    return 0;
}

static void route_placed(const struct figures *figures, const struct placed_part *placed,
                         uint64_t *inbound_bytes)
{
    const Wire__Peers *table = placed_peers(placed, figures);
    for (size_t i = 0; i < table->n_member; i++) {
        struct rank_figures *rank = placed_part_rank(placed, figures, table->member[i]);
        const struct part_rank *receiver = receiver_of(figures->membership, table->peer[i]);
        if (!rank || !receiver)
            continue;
        struct routes *routes = &rank->routes;
        /* A live rank's tables are read a moment apart from its totals. */
        const uint64_t bytes = min_u64(table->bytes[i], routes->unrouted_bytes);
        routes->unrouted_bytes -= bytes;
        if (receiver->node == rank->member->node) {
            routes->on_node_bytes += bytes;
        } else {
            routes->off_node_bytes += bytes;
            inbound_bytes[receiver->node] = count_sum(inbound_bytes[receiver->node], bytes);
        }
    }
}

int peers_route(struct figures *figures, struct error *err)
{
    const struct membership *membership = figures->membership;
    uint64_t *inbound_bytes;
    if (!ARENA_ROWS(&figures->arena, inbound_bytes, membership->node_count, err))
        return -1;
    const bool alone = is_on_one_node(figures);
    for (size_t r = 0; r < figures->group.ranks; r++) {
        struct rank_figures *rank = &figures->ranks[r];
        rank->routes = alone ? (struct routes){.on_node_bytes = rank->sent_bytes}
                             : (struct routes){.unrouted_bytes = rank->sent_bytes};
    }
    for (size_t s = 0; !alone && s < membership->placed_count; s++)
        route_placed(figures, &membership->placed_parts[s], inbound_bytes);
    for (size_t n = 0; n < figures->node_count; n++)
        figures->nodes[n].inbound_bytes =
            inbound_bytes[figures->nodes[n].run_node - membership->nodes];
    return 0;
}
