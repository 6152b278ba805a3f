/* replayed.h - what the replay of a trace comes to. */
#pragma once

#include "aggregatord/analysis/model/time_split.h"
#include "proto/trace.h"

#include <stdlib.h>

struct replayed_totals {
    uint32_t world_size;
    uint32_t whole_ranks; /* traced from MPI_Init to MPI_Finalize, with no gap */
    uint64_t span_ns;
    uint64_t origin_unix_ns;
    uint64_t bytes;
    uint64_t damaged; /* stretches of files, and blocks that could not be read */
    uint64_t events;  /* without gaps */
    uint64_t calls;   /* a run of failed polls counts as one */
    uint64_t gaps[TRACE_GAP_CAUSE_COUNT];
    uint64_t lost_events; /* of the gaps that tell */
    uint64_t matched_messages;
    uint64_t unmatched_sends; /* whose receive is not in the trace, or cannot be told */
    uint64_t unmatched_receives;
    uint64_t unreceived_messages; /* not among those: the receiver's whole trace has no receive */
    uint64_t matched_collectives; /* these two count each member's call */
    uint64_t unmatched_collectives;
    uint64_t pushed_calls; /* whose end was moved, since they ended before their data was sent */
    double clock_error_s;  /* 0 on one clock */
    double coarse_s; /* of the span: so many waited at once that causes were followed by sample */
    struct time_split split; /* summed over all ranks and threads */
};

struct replayed_rank {
    uint32_t rank;
    uint32_t has_start;      /* 1 if its trace begins with MPI_Init */
    double traced_s;         /* of its main thread: the time that is in no gap, after MPI_Init */
    struct time_split split; /* of its main thread */
    double caused_wait_s;    /* of all ranks' waits, what is traced to this one */
    double main_caused_s;    /* the same, of their main threads' waits alone */
    double caused_calls;     /* the main threads' calls for whose wait it is most to blame */
};

/* The rest of the tables are of all of a rank's threads. A full one sums further rows under an
 * unknown site, communicator or peer. */
struct replayed_site {
    uint32_t rank;
    uint32_t function;
    uint32_t module; /* id_of_module, or 0 */
    uint32_t offset;
    struct time_split split;
};

struct replayed_communicator {
    uint64_t rank;
    uint64_t id;
    struct time_split split;
};

struct replayed_peer {
    uint32_t rank;
    int32_t peer;            /* TRACE_UNKNOWN for time that depended on no one rank */
    struct time_split split; /* of the rank's time, while the peer decided it */
    double caused_wait_s;    /* of the rank's wait, what is traced to the peer, through whomever */
    double main_caused_s;    /* these two are of the rank's main thread */
    double caused_calls;
    double held_up_s; /* the time for which other calls were held up by transfers of these two */
};

/* Messages that were never received. */
struct replayed_unreceived {
    uint32_t rank;
    uint32_t peer;
    uint64_t communicator;
    int32_t tag; /* TRACE_ANY in a row for all that have no row of their own */
    uint32_t function;
    uint32_t module;
    uint32_t offset;
    uint64_t messages;
    uint64_t bytes;
};

/* X(name of the table, of its count) */
#define REPLAYED_TABLES(X) \
    X(ranks, rank_count)   \
    X(sites, site_count)   \
    X(communicators, communicator_count) X(peers, peer_count) X(unreceived, unreceived_count)

/* Each table ascends by its first members. */
struct replayed {
    struct replayed_totals totals;
    struct replayed_rank *ranks; /* those that have events */
    size_t rank_count;
    struct replayed_site *sites;
    size_t site_count;
    struct replayed_communicator *communicators;
    size_t communicator_count;
    struct replayed_peer *peers;
    size_t peer_count;
    struct replayed_unreceived *unreceived;
    size_t unreceived_count;
};

static inline void replayed_destroy(struct replayed *replayed)
{
    if (!replayed)
        return;
#define X(rows, count) free(replayed->rows);
    REPLAYED_TABLES(X)
#undef X
    free(replayed);
}
