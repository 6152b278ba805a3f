/* posts.h - counts a thread's messages as they are posted, and follows requests to their end. */
#pragma once

#include "client/hook/thread/peer_cache.h"

/* Before the slot of a request that is under way is given to another. */
void posts_displace(const struct recorder *recorder, const struct post *post);

HOT struct post *posts_claim(struct recorder *recorder, mpi_word request)
{
    struct post *post = post_table_slot(recorder->posts, request);
    if (UNLIKELY(post->state >= POST_MESSAGE))
        posts_displace(recorder, post);
    post->request = request;
    return post;
}

/* Its peer and tag are known. */
HOT void posts_begin_message(struct recorder *recorder, struct post *post)
{
    struct peer_progress *peer = progress_with(&recorder->progress, post->peer);
    post->state = POST_MESSAGE;
    post->number = post->channel ? channels_advance(post->channel, post->tag) : 0;
    post->turn = progress_count(peer, post->direction, progress_lane(post->group, post->tag),
                                post->posted_ticks);
    if (post->direction == MESSAGE_SENT)
        progress_note_send(&recorder->progress, post->peer, post->group, post->tag, post->turn);
    peer->open_requests++;
    if (UNLIKELY(post->bytes >= PROGRESS_LARGE_BYTES))
        peer->large_requests++;
}

HOT void posts_end_message(const struct recorder *recorder, const struct post *post)
{
    struct peer_progress *peer = progress_with(&recorder->progress, post->peer);
    peer->open_requests--;
    if (UNLIKELY(post->bytes >= PROGRESS_LARGE_BYTES))
        peer->large_requests--;
}

/* For a persistent request. */
void posts_start(struct recorder *recorder, mpi_word request, const struct tracked_request *tracked,
                 uint64_t ticks);
void posts_rename(struct recorder *recorder, mpi_word before, mpi_word after);

void posts_cancel(struct recorder *recorder, mpi_word request);
void posts_free(struct recorder *recorder, mpi_word request);

/* Its group and number are set. */
void posts_begin_collective(const struct recorder *recorder, struct post *post);

/* Ends a collective, or counts a wildcard receive by the source and tag in its status and ends
 * that. False if there was nothing to receive. */
bool posts_end_other(struct recorder *recorder, struct post *post, const void *status,
                     uint64_t since_ticks);

/* After a wait or test, whose arguments are as for requests_complete. */
HOT void posts_complete(struct recorder *recorder, uint64_t end_ticks, const int *indices,
                        const void *statuses, int completed)
{
    for (size_t i = 0; i < (size_t)completed; i++) {
        const size_t index = indices ? (size_t)indices[i] % RECORDER_REQUESTS : i;
        struct post *post = post_table_find(recorder->posts, recorder->handles[index]);
        if (UNLIKELY(!post) || UNLIKELY(post->state < POST_MESSAGE))
            continue;
        if (!UNLIKELY(post->state > POST_MESSAGE))
            posts_end_message(recorder, post);
        else if (!posts_end_other(recorder, post,
                                  (const char *)statuses + i * library.abi.status.size, end_ticks))
            continue;
        post->state = POST_IDLE;
        post->ended_ticks = end_ticks;
    }
}

/* The steps of a window's epochs count as messages with the members of the epoch's group. */
void posts_note_epoch(struct recorder *recorder, enum function_id function, uint16_t window,
                      uint64_t ticks, bool is_sampled);
