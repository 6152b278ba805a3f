/* peers.h - who sent how much to whom. */
#pragma once

#include "aggregatord/analysis/model/figures.h"

struct peer_row {
    uint32_t from;
    int32_t to; /* -1 for all that have no row of their own */
    uint64_t messages;
    uint64_t bytes;
};

/* Most bytes first. Release the rows with free. */
struct peer_row *peers_list(const struct figures *figures, size_t *count, struct error *err);

enum peer_level { PEERS_OF_NODES, PEERS_OF_PROGRAMS };

/* The same summed: `from` and `to` are rows of the membership's nodes or programs. */
struct peer_row *peers_summed(const struct figures *figures, enum peer_level level, size_t *count,
                              struct error *err);

/* The spreads of what a rank has sent, over all of the figures' ranks. */
struct peer_spreads {
    struct spread peers; /* that have a row of their own */
    struct spread messages;
    struct spread bytes;
};

int peers_spread(const struct figures *figures, struct peer_spreads *spreads, struct error *err);

/* Fills the routes of the figures' ranks, and the inbound bytes of its nodes. */
int peers_route(struct figures *figures, struct error *err);
