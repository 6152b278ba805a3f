#include "client/hook/waits/needs.h"

#include "client/hook/mpi/communicators.h"

#include <string.h>

/* Enough for a halo in three dimensions. */
enum { RECENT_PEERS = 32, MOST_GROUPS = NEEDS_MOST_ENTRIES - NEEDS_MOST_PEERS };

static struct gathered {
    uint32_t peer_count;
    uint32_t group_count;
    uint64_t bytes;
    uint64_t messages;
    bool is_partial;
    bool has_file;
} gathered;

static union segment_instant_entry entries[NEEDS_MOST_ENTRIES];
static struct segment_instant_group needed_groups[MOST_GROUPS];

void needs_add_unknown(void)
{
    gathered.is_partial = true;
}

void needs_add_local(uint64_t bytes, uint64_t messages)
{
    gathered.bytes += bytes;
    gathered.messages += messages;
}

static struct segment_instant_peer *find_peer(uint32_t rank)
{
    for (uint32_t i = 0; i < gathered.peer_count; i++)
        if (entries[i].peer.rank == rank)
            return &entries[i].peer;
    return NULL;
}

/* NULL, and the needs are partial, if it cannot be listed. */
static struct segment_instant_peer *need_peer(uint32_t rank)
{
    struct segment_instant_peer *peer = find_peer(rank);
    if (!peer && rank < progress.world_size && gathered.peer_count < NEEDS_MOST_PEERS) {
        peer = &entries[gathered.peer_count++].peer;
        *peer = (struct segment_instant_peer){.rank = rank};
    }
    gathered.is_partial |= !peer;
    return peer;
}

static uint8_t *lanes_of(struct segment_instant_peer *peer, enum message_direction direction)
{
    return (uint8_t *)(direction == MESSAGE_SENT ? &peer->sent : &peer->received);
}

static uint32_t lane_flag(enum message_direction direction, uint32_t lane)
{
    return 1U << ((direction == MESSAGE_SENT ? PEER_SEND_LANES_SHIFT : PEER_RECEIVE_LANES_SHIFT) +
                  lane);
}

static void add_backlog(struct segment_instant_peer *peer, uint32_t messages)
{
    const uint32_t room = UINT8_MAX - (peer->flags >> PEER_BACKLOG_SHIFT);
    peer->flags += (uint32_t)min_u64(messages, room) << PEER_BACKLOG_SHIFT;
}

/* Of several in one lane, the last to be posted is the last to be answered. */
void needs_add_message(struct message_need need)
{
    const bool is_large = need.bytes >= PROGRESS_LARGE_BYTES || need.is_synchronous;
    gathered.bytes += need.bytes;
    gathered.messages++;
    struct segment_instant_peer *peer = need_peer(need.peer);
    if (!peer)
        return;
    if (need.direction == MESSAGE_RECEIVED)
        add_backlog(peer, 1);
    uint8_t *turn = &lanes_of(peer, need.direction)[need.lane];
    if (!(peer->flags & lane_flag(need.direction, need.lane)) || (int8_t)(need.turn - *turn) > 0)
        *turn = need.turn;
    peer->flags |= lane_flag(need.direction, need.lane);
    if (is_large)
        peer->flags |= need.direction == MESSAGE_SENT ? PEER_LARGE_SEND : PEER_LARGE_RECEIVE;
}

void needs_add_target(uint32_t rank, uint64_t bytes)
{
    struct segment_instant_peer *peer = need_peer(rank);
    gathered.bytes += bytes;
    gathered.messages++;
    if (peer)
        peer->flags |= PEER_TARGET;
}

void needs_add_all_targets(void)
{
    for (uint32_t i = 0; i < progress.listed_count && !gathered.is_partial; i++)
        if (progress.peers[progress.listed[i] + 1].is_target)
            needs_add_target(progress.listed[i], 0);
}

static void add_neighbours(uint16_t group)
{
    const mpi_word comm = LOAD_RELAXED(groups[group].handle);
    const uint64_t now = timebase_now();
    const int count = comm ? communicators_neighbours(comm, now).sources : 0;
    gathered.is_partial |= !comm;
    for (int i = 0; i < count; i++) {
        const int source = communicators_source(comm, i, now);
        struct segment_instant_peer *peer =
            source < 0 ? NULL : need_peer(communicators_peer(comm, source, now));
        if (peer)
            peer->flags |= PEER_NEIGHBOUR;
    }
}

static struct segment_instant_group *find_group(uint16_t group)
{
    for (uint32_t i = 0; i < gathered.group_count; i++)
        if (needed_groups[i].id == (uint32_t)groups[group].id)
            return &needed_groups[i];
    return NULL;
}

void needs_add_collective(uint16_t group, uint32_t number, enum collective_need need, uint32_t root,
                          uint64_t bytes)
{
    gathered.bytes += bytes;
    gathered.messages++;
    if (groups[group].members == 1)
        return;
    struct segment_instant_group *known = find_group(group);
    if (!groups[group].id || (!known && gathered.group_count == PROGRESS_RECENT_GROUPS)) {
        gathered.is_partial = true;
        return;
    }
    if (need == COLLECTIVE_NEEDS_NEIGHBOURS)
        add_neighbours(group);
    if (!known || (int32_t)(number - known->collectives) > 0)
        *(known ? known : &needed_groups[gathered.group_count++]) =
            (struct segment_instant_group){(uint32_t)groups[group].id,
                                           groups[group].members,
                                           number,
                                           need,
                                           need == COLLECTIVE_NEEDS_ROOT ? root : 0,
                                           true};
}

static bool is_synchronous(uint32_t function)
{
    return function == FUNCTION_Issend || function == FUNCTION_Ssend_init;
}

static void add_posted_message(const struct post *post, const void *status)
{
    const uint64_t bytes =
        post->direction == MESSAGE_SENT ? post->bytes : abi_received_bytes(&library.abi, status);
    needs_add_message((struct message_need){post->peer, post->direction,
                                            progress_lane(post->group, post->tag), post->turn,
                                            bytes, is_synchronous(post->function)});
}

static void add_post(const struct post *post, const void *status)
{
    const enum function_class class = function_known_class(post->function);
    gathered.has_file |= class == CLASS_FILE;
    if (post->started == POST_COLLECTIVE)
        needs_add_collective(post->group, post->number, (enum collective_need)post->tag, post->peer,
                             post->bytes);
    else if (post->started != POST_OTHER)
        add_posted_message(post, status);
    else if (class == CLASS_ONE_SIDED)
        needs_add_target(post->peer, post->bytes);
    else if (class != CLASS_FILE)
        needs_add_unknown();
}

void needs_add_requests(struct recorder *recorder, uint64_t end_ticks, const int *indices,
                        const void *statuses, int completed)
{
    for (size_t i = 0; i < (size_t)completed; i++) {
        const mpi_word request =
            recorder->handles[indices ? (size_t)indices[i] % RECORDER_REQUESTS : i];
        const struct post *post = post_table_find(recorder->posts, request);
        if (request == library.request_null)
            continue;
        if (!post)
            needs_add_unknown();
        else if (post->state == POST_OTHER || post->ended_ticks == end_ticks)
            add_post(post, (const char *)statuses + i * library.abi.status.size);
    }
}

void needs_add_peeked(struct recorder *recorder, mpi_word request, const void *status)
{
    const struct post *post = post_table_find(recorder->posts, request);
    if (!post || post->state == POST_WILDCARD)
        gathered.is_partial |= request != library.request_null;
    else if (post->state != POST_IDLE)
        add_post(post, status);
}

/* Lists the peers that were used last, until `most` are listed. */
static void add_recent_peers(uint32_t most)
{
    const uint32_t needed = gathered.peer_count;
    uint64_t used_ticks[NEEDS_MOST_PEERS];
    uint32_t oldest = needed;
    for (uint32_t i = 0; needed < most && i < progress.listed_count; i++) {
        const uint32_t rank = progress.listed[i];
        const uint64_t ticks = progress.peers[rank + 1].used_ticks;
        const bool is_full = gathered.peer_count == most;
        if ((is_full && ticks <= used_ticks[oldest]) || find_peer(rank))
            continue;
        const uint32_t at = is_full ? oldest : gathered.peer_count++;
        entries[at].peer = (struct segment_instant_peer){.rank = rank};
        used_ticks[at] = ticks;
        for (uint32_t other = needed; other < gathered.peer_count; other++)
            oldest = used_ticks[other] < used_ticks[oldest] ? other : oldest;
    }
}

static void add_progress(struct segment_instant_peer *peer)
{
    const struct peer_progress *with = &progress.peers[peer->rank + 1];
    for (enum message_direction direction = MESSAGE_SENT; direction <= MESSAGE_RECEIVED;
         direction++)
        for (uint32_t lane = 0; lane < INSTANT_LANES; lane++)
            if (!(peer->flags & lane_flag(direction, lane)))
                lanes_of(peer, direction)[lane] = with->lanes[direction][lane];
    add_backlog(peer, with->open_requests);
    if (with->open_requests || peer->flags & PEER_LANES)
        peer->flags |= PEER_OPEN;
    if (with->large_requests || peer->flags & PEER_LARGE_ONES)
        peer->flags |= PEER_UNFINISHED;
    if (with->is_locked)
        peer->flags |= PEER_LOCKED;
    if (LOAD_RELAXED(with->is_uncounted) || LOAD_RELAXED(progress.is_uncounted))
        peer->flags |= PEER_UNCOUNTED;
}

/* Another member may still be in the last collective of a group that this one has just freed. */
static void add_recent_groups(uint32_t most)
{
    for (uint32_t i = 0; i < PROGRESS_RECENT_GROUPS && gathered.group_count < most; i++) {
        const uint16_t group = progress.recent_groups[i];
        if (groups[group].id && (i < 2 || LOAD_RELAXED(groups[group].handle)) && !find_group(group))
            needed_groups[gathered.group_count++] =
                (struct segment_instant_group){.id = (uint32_t)groups[group].id,
                                               .members = groups[group].members,
                                               .collectives = groups_collectives_begun(group),
                                               .is_open = groups[group].open_requests > 0};
    }
}

struct listed_needs needs_list(uint32_t most)
{
    add_recent_groups((uint32_t)min_u64(most / 4, MOST_GROUPS));
    const uint32_t most_peers = (uint32_t)saturating_between(gathered.group_count, most);
    gathered.is_partial |= gathered.peer_count > most_peers;
    gathered.peer_count = (uint32_t)min_u64(gathered.peer_count, most_peers);
    add_recent_peers((uint32_t)min_u64(most_peers, RECENT_PEERS));
    for (uint32_t i = 0; i < gathered.peer_count; i++)
        add_progress(&entries[i].peer);
    for (uint32_t i = 0; i < gathered.group_count; i++)
        entries[gathered.peer_count + i].group = needed_groups[i];
    const struct listed_needs listed = {entries,
                                        (uint8_t)gathered.peer_count,
                                        (uint8_t)gathered.group_count,
                                        (gathered.is_partial ? INSTANT_PARTIAL : 0) |
                                            (gathered.has_file ? INSTANT_IN_FILE : 0),
                                        gathered.bytes,
                                        gathered.messages};
    gathered = (struct gathered){0};
    return listed;
}
