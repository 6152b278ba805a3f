/* needs.h - what the main thread's sampled call needed of other ranks. It is gathered once the call
 * has returned, and listed together with the rank's progress. */
#pragma once

#include "client/hook/thread/recorder.h"
#include "proto/segment_instants.h"

enum {
    NEEDS_MOST_PEERS = INSTANT_PEERS_MOST,
    NEEDS_MOST_ENTRIES = NEEDS_MOST_PEERS + INSTANT_GROUPS_MOST
};
_Static_assert(2 * PROGRESS_RECENT_GROUPS <= INSTANT_GROUPS_MOST, "needed and recent groups");

struct message_need {
    uint32_t peer;
    enum message_direction direction;
    uint32_t lane;
    uint8_t turn;
    uint64_t bytes;
    bool is_synchronous;
};

void needs_add_message(struct message_need need);

/* `number` is as groups_collectives_begun. `root` is a world rank, if the call needs one. */
void needs_add_collective(uint16_t group, uint32_t number, enum collective_need need, uint32_t root,
                          uint64_t bytes);

/* Of a one-sided call. */
void needs_add_target(uint32_t rank, uint64_t bytes);
void needs_add_all_targets(void);

/* The arguments are as for requests_complete. It follows posts_complete. */
void needs_add_requests(struct recorder *recorder, uint64_t end_ticks, const int *indices,
                        const void *statuses, int completed);

/* For a request that MPI_Request_get_status has found complete. */
void needs_add_peeked(struct recorder *recorder, mpi_word request, const void *status);

/* Data that the call moves with no other rank's help. */
void needs_add_local(uint64_t bytes, uint64_t messages);

void needs_add_unknown(void);

struct listed_needs {
    const union segment_instant_entry *entries; /* they last until the next call here */
    uint8_t peers;
    uint8_t groups;
    uint8_t flags; /* enum instant_flag */
    uint64_t bytes;
    uint64_t messages;
};

/* The peers and groups that are needed, then those that were used last, up to `most` of both
 * together. It forgets the needs. */
struct listed_needs needs_list(uint32_t most);
