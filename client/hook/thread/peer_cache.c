#include "client/hook/thread/peer_cache.h"

#include "client/hook/mpi/communicator_id.h"
#include "client/hook/mpi/communicators.h"

static union segment_party party_of(enum route_kind kind, mpi_word comm, int rank,
                                    uint64_t since_ticks)
{
    union segment_party party = {.communicator =
                                     kind == ROUTE_PUT ? 0 : lineage_row(comm, since_ticks),
                                 .peer = SEGMENT_PEER_OTHER};
    if (rank >= 0) {
        party.awaited = kind == ROUTE_RECEIVE ? SEGMENT_AWAITS_SOURCE : SEGMENT_AWAITS_DESTINATION;
        party.peer = kind == ROUTE_PUT ? communicators_target(comm, rank, since_ticks)
                                       : communicators_peer(comm, rank, since_ticks);
    } else if (kind == ROUTE_RECEIVE && rank != ROUTE_NOBODY && rank != library.family.proc_null) {
        party.awaited = SEGMENT_AWAITS_ANY_SOURCE;
    }
    return party;
}

/* The order in which several threads reach a communicator is not known to its other members. */
static uint16_t channel_of(const struct recorder *recorder, enum route_kind kind, mpi_word comm,
                           int rank, union segment_party party)
{
    if (!recorder->is_first) {
        channels_spoil_communicator(party.communicator);
        return 0;
    }
    return channels_find(rank == ROUTE_NOBODY    ? CHANNEL_COLLECTIVE
                         : kind == ROUTE_RECEIVE ? CHANNEL_RECEIVE
                                                 : CHANNEL_SEND,
                         comm, party);
}

void routes_learn(struct recorder *recorder, struct route *route, enum route_kind kind,
                  mpi_word comm, int rank, uint64_t since_ticks)
{
    const bool sends = kind != ROUTE_RECEIVE && rank >= 0;
    /* The key goes first, so that a thread that frees the communicator meanwhile clears it. */
    STORE_RELAXED(route->comm, comm);
    route->rank = rank;
    route->count_mask = sends ? ~0 : 0;
    route->party = party_of(kind, comm, rank, since_ticks);
    route->channel = channel_of(recorder, kind, comm, rank, route->party);
    route->row = sends ? tally_peer_row(&recorder->tally, route->party.peer) : &recorder->nowhere;
    /* Perhaps it was freed before that, and the handle is to be reused. */
    if (rank >= 0 ? route->party.peer == SEGMENT_PEER_OTHER ||
                        !tally_row_may_be_kept(&recorder->tally, &route->row->bytes)
                  : kind != ROUTE_PUT && !communicators_known(comm))
        STORE_RELAXED(route->comm, 0);
}

void routes_foresee(struct recorder *recorder, struct route *route, enum route_kind kind,
                    mpi_word comm, int rank)
{
    const uint64_t now = timebase_now();
    if (kind != ROUTE_PUT && (comm == library.comm_world || communicators_known(comm))) {
        routes_learn(recorder, route, kind, comm, rank, now);
    } else {
        STORE_RELAXED(route->comm, 0);
        route->party.word = 0;
    }
}
