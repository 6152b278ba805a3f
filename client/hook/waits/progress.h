/* progress.h - how far the main thread has come with each peer and in each group. Held against
 * another rank's at the same instant, it tells whether that one has posted what this one needs. */
#pragma once

#include "client/hook/mpi/groups.h"
#include "proto/instant.h"
#include "proto/limits.h"
#include "proto/segment_paths.h"

enum message_direction { MESSAGE_SENT, MESSAGE_RECEIVED };

/* A smaller message travels without a handshake under every MPI. */
enum { PROGRESS_LARGE_BYTES = 1 << LIMIT_SMALL_SIZE_CLASS };

struct peer_progress {
    /* By enum message_direction. A message counts when it is posted, and a wildcard receive when it
     * is complete. */
    uint8_t lanes[2][INSTANT_LANES];
    uint64_t used_ticks;
    uint16_t open_requests;
    uint16_t large_requests; /* of those */
    bool is_listed;
    bool is_uncounted; /* any thread may set it */
    bool is_target;    /* of one-sided calls, at any time so far */
    bool is_locked;
};

/* A thread's view of the peers. Other threads than the main one have only the row for nobody. */
struct progress_view {
    struct peer_progress *peers; /* by world rank plus 1 */
    uint32_t mask;
    uint32_t accesses; /* one-sided ones since its last call that completes them, and their bytes */
    uint64_t accessed_bytes;
    struct segment_last_send *sends; /* the mask applies to these too */
    struct peer_progress nobody;
    struct segment_last_send unread;
};

enum { PROGRESS_RECENT_GROUPS = 8 };

struct progress {
    struct peer_progress *peers;
    struct segment_standstill *standstill; /* NULL without `peers` */
    uint32_t *listed;                      /* the world ranks that the main thread has dealt with */
    uint32_t listed_count;
    uint32_t world_size;
    bool is_uncounted; /* with some peer that is not known. Any thread may set it. */
    uint16_t recent_groups[PROGRESS_RECENT_GROUPS]; /* the latest first; 0 for none */
};

extern INTERNAL struct progress progress;

struct segment;

/* Without memory no peer is counted. */
void progress_open(struct segment *segment);
void progress_view_open(struct progress_view *view, bool is_main_thread);

/* `peer` is a world rank, or SEGMENT_PEER_OTHER. */
HOT struct peer_progress *progress_with(const struct progress_view *view, uint32_t peer)
{
    return &view->peers[(peer + 1) & view->mask];
}

/* Before or just after a thread's first message with the peer, which may yet prove invalid. */
struct peer_progress *progress_meet(const struct progress_view *view, uint32_t peer);

/* The counts with this peer, or with any if it is SEGMENT_PEER_OTHER, are no longer the peer's. */
void progress_doubt(uint32_t peer);

void progress_use_group(uint16_t group);

HOT uint32_t progress_lane(uint16_t group, int tag)
{
    return instant_lane((uint32_t)groups[group].id, tag);
}

/* Returns the message's turn in its lane. */
HOT uint8_t progress_count(struct peer_progress *peer, enum message_direction direction,
                           uint32_t lane, uint64_t ticks)
{
    peer->used_ticks = ticks;
    return ++peer->lanes[direction][lane];
}

/* After progress_count, of a message that is sent. */
HOT void progress_note_send(const struct progress_view *view, uint32_t peer, uint16_t group,
                            int tag, uint8_t turn)
{
    const uint32_t id = (uint32_t)groups[group].id;
    struct segment_last_send *send = &view->sends[(peer + id) % SEGMENT_LAST_SENDS & view->mask];
    send->peer = peer + 1;
    send->group = id;
    send->tag = tag;
    send->turn = turn;
}
