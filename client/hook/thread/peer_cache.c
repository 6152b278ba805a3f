#include "client/hook/thread/peer_cache.h"

#include "client/hook/mpi/communicators.h"

static union segment_party party_of(enum peer_role kind, mpi_word comm, int rank,
                                    uint64_t since_ticks)
{
    union segment_party party = {.communicator =
                                     kind == PEER_PUT ? 0 : communicator_id_row(comm, since_ticks),
                                 .peer = SEGMENT_PEER_OTHER};
    if (rank >= 0) {
        party.awaited = kind == PEER_RECEIVE ? SEGMENT_AWAITS_SOURCE : SEGMENT_AWAITS_DESTINATION;
        party.peer = kind == PEER_PUT ? communicators_target(comm, rank, since_ticks)
                                      : communicators_peer(comm, rank, since_ticks);
    } else if (kind == PEER_RECEIVE && rank != PEER_NONE && rank != library.abi.proc_null) {
        party.awaited = SEGMENT_AWAITS_ANY_SOURCE;
    }
    return party;
}

/* The order in which several threads reach a communicator is not known to its other members. Nor
 * were the messages counted that came before it earned its row. */
static uint16_t channel_of(const struct recorder *recorder, enum peer_role kind, mpi_word comm,
                           int rank, union segment_party party)
{
    if (!recorder->is_first || party.communicator > SEGMENT_FIRST_COMMUNICATORS) {
        channels_invalidate_communicator(party.communicator);
        return 0;
    }
    return rank < 0 || kind == PEER_PUT
               ? 0
               : channels_find(kind == PEER_RECEIVE ? CHANNEL_RECEIVE : CHANNEL_SEND, comm, party);
}

/* The cost of a communicator with no row is all of the thread's MPI time until the next such call,
 * since the wait for its request does not name it. */
static bool note_rowless(struct recorder *recorder, mpi_word comm)
{
    struct thread_rows *rows = &recorder->rows;
    if (!communicator_id_may_earn(comm, &recorder->rowless_communicator))
        return false;
    SEGMENT_SET(rows->block->activity.lacks_keys, true);
    rows_note_rowless(&rows->rowless_communicator, &rows->block->activity.totals.ticks);
    return true;
}

void peer_cache_learn(struct recorder *recorder, struct cached_peer *peer, enum peer_role kind,
                      mpi_word comm, int rank, uint64_t since_ticks)
{
    const bool sends = kind != PEER_RECEIVE && rank >= 0;
    /* The key goes first, so that a thread that frees the communicator meanwhile clears it. */
    STORE_RELAXED(peer->comm, comm);
    peer->rank = rank;
    if (!recorder->outside && rows_has_earned(&recorder->rows.rowless_communicator,
                                              recorder->rows.block->activity.totals.ticks))
        communicator_id_grant_row(recorder->rowless_communicator);
    peer->party = party_of(kind, comm, rank, since_ticks);
    if (kind != PEER_PUT && !peer->party.communicator && note_rowless(recorder, comm))
        STORE_RELAXED(peer->comm, 0); /* it must ask at each call */
    /* The status of a receive from the null process names no member. */
    peer->group =
        kind == PEER_RECEIVE && rank == library.abi.proc_null ? 0 : communicator_id_group(comm);
    peer->channel = channel_of(recorder, kind, comm, rank, peer->party);
    struct peer_progress *with = progress_meet(&recorder->progress, peer->party.peer);
    with->is_target |= kind == PEER_PUT;
    peer->row = sends ? rows_peer_row(&recorder->rows, peer->party.peer) : &recorder->nowhere;
    /* Perhaps it was freed before that, and the handle is to be reused. */
    if (rank >= 0 ? peer->party.peer == SEGMENT_PEER_OTHER ||
                        !rows_row_may_be_kept(&recorder->rows, &peer->row->bytes)
                  : kind != PEER_PUT && !communicators_known(comm))
        STORE_RELAXED(peer->comm, 0);
}

void peer_cache_learn_early(struct recorder *recorder, struct cached_peer *peer,
                            enum peer_role kind, mpi_word comm, int rank)
{
    const uint64_t now = timebase_now();
    if (kind != PEER_PUT && (comm == library.comm_world || communicators_known(comm))) {
        peer_cache_learn(recorder, peer, kind, comm, rank, now);
    } else {
        STORE_RELAXED(peer->comm, 0);
        peer->party.word = 0;
    }
}
