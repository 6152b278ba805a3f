#include "client/hook/waits/posts.h"

#include "client/hook/mpi/epochs.h"
#include "client/hook/waits/needs.h"

static void end_post(const struct recorder *recorder, const struct post *post)
{
    if (post->state == POST_MESSAGE)
        posts_end_message(recorder, post);
    else if (post->state == POST_COLLECTIVE && recorder->is_first)
        groups[post->group].open_requests--;
}

void posts_begin_collective(const struct recorder *recorder, struct post *post)
{
    post->state = POST_COLLECTIVE;
    if (recorder->is_first)
        groups[post->group].open_requests++;
}

void posts_displace(const struct recorder *recorder, const struct post *post)
{
    end_post(recorder, post);
    if (post->state != POST_WILDCARD)
        return;
    channels_invalidate_group(post->group);
    progress_doubt(post->peer);
}

static bool resolve_wildcard(struct recorder *recorder, struct post *post, const void *status,
                             uint64_t since_ticks)
{
    const struct abi_status *layout = &library.abi.status;
    const mpi_word comm = LOAD_RELAXED(groups[post->group].handle);
    const int source = (int)abi_status_field(status, layout->source_at);
    const bool is_cancelled =
        abi_status_field(status, layout->cancelled_at) & layout->cancelled_mask;
    if (!comm || source < 0 || is_cancelled) {
        if (post->group && !is_cancelled)
            progress_doubt(post->peer);
        post->number = 0;
        post->state = POST_IDLE;
        return false;
    }
    const struct cached_peer *peer =
        peer_cache_find(recorder, PEER_RECEIVE, comm, source, since_ticks);
    post->channel = peer->channel;
    post->peer = peer->party.peer;
    post->tag = (int)abi_status_field(status, layout->tag_at);
    posts_begin_message(recorder, post);
    return true;
}

bool posts_end_other(struct recorder *recorder, struct post *post, const void *status,
                     uint64_t since_ticks)
{
    if (post->state == POST_WILDCARD && !resolve_wildcard(recorder, post, status, since_ticks))
        return false;
    end_post(recorder, post);
    return true;
}

void posts_start(struct recorder *recorder, mpi_word request, const struct tracked_request *tracked,
                 uint64_t ticks)
{
    struct post *post = post_table_find(recorder->posts, request);
    const bool is_collective = tracked->kind == REQUEST_PERSISTENT_COLLECTIVE;
    if (is_collective)
        groups_count_start(tracked->group);
    if (!post) {
        channels_invalidate_communicator(tracked->communicator);
        if (!is_collective)
            progress_doubt(tracked->kind == REQUEST_PERSISTENT_SEND ? tracked->peer
                                                                    : SEGMENT_PEER_OTHER);
        return;
    }
    end_post(recorder, post);
    post->state = post->started;
    post->posted_ticks = ticks;
    if (post->state == POST_MESSAGE)
        posts_begin_message(recorder, post);
    if (post->state != POST_COLLECTIVE)
        return;
    post->number = groups_collectives_begun(tracked->group);
    posts_begin_collective(recorder, post);
    if (recorder->is_first)
        progress_use_group(tracked->group);
}

void posts_rename(struct recorder *recorder, mpi_word before, mpi_word after)
{
    const struct post *old = post_table_find(recorder->posts, before);
    if (!old)
        return;
    struct post post = *old;
    posts_free(recorder, before);
    post.request = after;
    post.state = POST_IDLE;
    *posts_claim(recorder, after) = post;
}

/* A receive counts again, as a wildcard does, if it proves to have its message all the same. */
void posts_cancel(struct recorder *recorder, mpi_word request)
{
    struct post *post = post_table_find(recorder->posts, request);
    if (!post) {
        channels_invalidate_all();
        progress_doubt(SEGMENT_PEER_OTHER);
    } else if (post->state == POST_MESSAGE) {
        if (post->channel)
            channels[post->channel].invalid = true;
        if (post->direction == MESSAGE_SENT) {
            progress_doubt(post->peer);
            return;
        }
        struct peer_progress *peer = progress_with(&recorder->progress, post->peer);
        peer->lanes[MESSAGE_RECEIVED][progress_lane(post->group, post->tag)]--;
        posts_end_message(recorder, post);
        post->state = POST_WILDCARD;
    }
}

void posts_free(struct recorder *recorder, mpi_word request)
{
    struct post *post = post_table_find(recorder->posts, request);
    if (!post)
        return;
    end_post(recorder, post);
    post->state = POST_IDLE;
}

void posts_note_epoch(struct recorder *recorder, enum function_id function, uint16_t window,
                      uint64_t ticks, bool is_sampled)
{
    const bool opens = function == FUNCTION_Win_post || function == FUNCTION_Win_start;
    const bool exposes = function != FUNCTION_Win_start && function != FUNCTION_Win_complete;
    const enum message_direction direction = opens == exposes ? MESSAGE_SENT : MESSAGE_RECEIVED;
    const struct epoch epoch = epochs_latest(window, exposes);
    if (is_sampled && !epoch.peers)
        needs_add_unknown();
    for (size_t i = 0; epoch.peers && i < epoch.count; i++) {
        const uint32_t rank = (uint32_t)epoch.peers[i];
        struct peer_progress *peer = progress_meet(&recorder->progress, rank);
        const uint32_t lane = progress_lane(window, opens);
        const uint8_t turn = progress_count(peer, direction, lane, ticks);
        if (is_sampled && direction == MESSAGE_RECEIVED)
            needs_add_message((struct message_need){rank, direction, lane, turn, 0, false});
        if (is_sampled && function == FUNCTION_Win_complete) {
            const uint32_t post_lane = progress_lane(window, true);
            needs_add_message((struct message_need){rank, MESSAGE_RECEIVED, post_lane,
                                                    peer->lanes[MESSAGE_RECEIVED][post_lane], 0,
                                                    false});
            needs_add_target(rank, 0);
        }
    }
}
