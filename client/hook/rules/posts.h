/* posts.h - by the roles that a successful call has: what it adds to the rank's progress, and, if
 * it is sampled, what it needed of other ranks. */
#pragma once

#include "client/hook/rules/point_to_point.h"
#include "client/hook/waits/instants.h"
#include "client/hook/waits/needs.h"
#include "client/hook/waits/posts.h"
#include "proto/collective.h"

HOT bool is_null_process(int rank)
{
    return rank == library.abi.proc_null;
}

/* On an intercommunicator the root calls itself MPI_ROOT, and the rest of its group takes no part.
 */
HOT int32_t root_of(const struct call *call)
{
    if (UNLIKELY(call->root < 0))
        return call->root == library.abi.root ? (int32_t)channels_own_rank() : TRACE_NOBODY;
    return (int32_t)group_cache_member(&call->recorder->group_cache, call_group(call), GROUP_REMOTE,
                                       call->root, call->start_ticks);
}

HOT uint32_t target_of(const struct call *call)
{
    return group_cache_member(&call->recorder->group_cache, call_group(call), GROUP_OF_WINDOW,
                              call->destination, call->start_ticks);
}

HOT enum collective_need need_of_collective(const struct call *call, uint32_t root)
{
    return collective_need_of(call->function, call->received_bytes > 0,
                              call->has.root && root == channels_own_rank());
}

HOT uint32_t bytes_of_post(const struct call *call)
{
    const uint64_t most = max_u64(call->sent_bytes, call->received_bytes + call->awaited_bytes);
    return (uint32_t)min_u64(most, UINT32_MAX);
}

/* For a message that has no request. */
HOT struct message_need count_message_now(const struct call *call, const struct cached_peer *peer,
                                          enum message_direction direction, int tag)
{
    struct peer_progress *with = progress_with(&call->recorder->progress, peer->party.peer);
    const uint32_t lane = progress_lane(peer->group, tag);
    const bool leaves_it = call->function == FUNCTION_Probe || call->function == FUNCTION_Iprobe;
    if (peer->channel && !leaves_it)
        channels_advance(peer->channel, tag);
    const uint8_t turn = leaves_it ? (uint8_t)(with->lanes[direction][lane] + 1)
                                   : progress_count(with, direction, lane, call->start_ticks);
    if (direction == MESSAGE_SENT)
        progress_note_send(&call->recorder->progress, peer->party.peer, peer->group, tag, turn);
    return (struct message_need){peer->party.peer,
                                 direction,
                                 lane,
                                 turn,
                                 direction == MESSAGE_SENT ? call->sent_bytes
                                                           : call->received_bytes,
                                 call->function == FUNCTION_Ssend};
}

HOT void note_blocking_send(const struct call *call)
{
    const struct message_need need =
        count_message_now(call, peer_of_send(call), MESSAGE_SENT, call_send_tag(call));
    if (UNLIKELY(call->sampled) && !is_null_process(call->destination) &&
        !function_has(call->function, TRAIT_LOCAL))
        needs_add_message(need);
}

HOT void note_blocking_receive(const struct call *call)
{
    const struct abi_status *layout = &library.abi.status;
    const struct cached_peer *peer = call->peer;
    if (UNLIKELY(call_party(call).awaited == SEGMENT_AWAITS_ANY_SOURCE))
        peer = peer_cache_find(call->recorder, PEER_RECEIVE, call->comm,
                               (int)abi_status_field(call->status, layout->source_at),
                               call->start_ticks);
    const struct message_need need = count_message_now(
        call, peer, MESSAGE_RECEIVED, (int)abi_status_field(call->status, layout->tag_at));
    if (call->function == FUNCTION_Mprobe || call->function == FUNCTION_Improbe)
        call->recorder->probed = (struct probed_message){need.peer, (uint8_t)need.lane, need.turn};
    if (UNLIKELY(call->sampled) && !is_null_process(call->source))
        needs_add_message(need);
}

HOT enum post_state state_of_message(const struct call *call)
{
    if (!UNLIKELY(call_peer_rank(call) < 0) && !UNLIKELY(call->has.source && call->tag < 0))
        return POST_MESSAGE;
    return is_null_process(call_peer_rank(call)) ? POST_IDLE : POST_WILDCARD;
}

HOT void note_posted_message(const struct call *call, struct post *post)
{
    const enum post_state state = state_of_message(call);
    post->peer = call_party(call).peer;
    post->tag = call->tag;
    post->channel = call->peer->channel;
    post->direction = call->has.source ? MESSAGE_RECEIVED : MESSAGE_SENT;
    post->started = (uint8_t)state;
    if (function_has(call->function, TRAIT_PERSISTENT)) {
        post->state = POST_IDLE;
    } else if (UNLIKELY(state != POST_MESSAGE)) {
        post->state = (uint8_t)state;
    } else {
        posts_begin_message(call->recorder, post);
    }
}

/* MPI_Isendrecv has one request for two messages, whose status cannot be trusted. */
HOT void note_posted_exchange(const struct call *call)
{
    const int tag = call->receive_tag;
    channels_invalidate_communicator(call_party(call).communicator);
    note_blocking_send(call);
    if (call->source >= 0 && tag >= 0)
        count_message_now(call, call->peer, MESSAGE_RECEIVED, tag);
    else if (!is_null_process(call->source))
        progress_doubt(call_party(call).peer);
}

HOT void note_post(const struct call *call)
{
    struct post *post = posts_claim(call->recorder, call->posted);
    post->posted_ticks = call->start_ticks;
    post->function = (uint16_t)call->function;
    post->group = call_group(call);
    post->bytes = bytes_of_post(call);
    if (call->has.tag) {
        note_posted_message(call, post);
        return;
    }
    post->state = post->started = POST_OTHER;
    post->number = 0;
    if (call->has.window) {
        post->peer = target_of(call);
    } else if (call_is_collective(call)) {
        post->peer = call->has.root ? (uint32_t)root_of(call) : 0;
        post->tag = (int)need_of_collective(call, post->peer);
        post->number = groups_collectives_begun(post->group);
        post->state = POST_IDLE;
        post->started = POST_COLLECTIVE;
        if (!function_has(call->function, TRAIT_PERSISTENT))
            posts_begin_collective(call->recorder, post);
    } else if (call->has.source && call->has.destination) {
        note_posted_exchange(call);
    }
}

HOT void note_completion(const struct call *call)
{
    const int completed = call->watching ? completed_requests(call) : 0;
    if (completed > 0)
        posts_complete(call->recorder, call->end_ticks, call->indices, call->status, completed);
    if (UNLIKELY(call->sampled) && completed > 0)
        needs_add_requests(call->recorder, call->end_ticks, call->indices, call->status, completed);
    else if (UNLIKELY(call->sampled) && !call->watching && call_request_count(call) > 0)
        needs_add_unknown();
}

HOT void note_collective(const struct call *call)
{
    const uint16_t group = call_group(call);
    if (!call->recorder->is_first)
        return;
    if (UNLIKELY(group != instants.noted_group))
        instants_note_collective(group, call->start_ticks);
    if (call->has.new_comm && !call->has.new_request)
        instants_note_collective(communicator_id_group(library_handle_at(call->new_comm, 0)),
                                 call->start_ticks);
    if (call->has.new_window)
        instants_note_collective(communicator_id_group(library_handle_at(call->new_window, 0)),
                                 call->start_ticks);
    if (call->has.new_file)
        instants_note_collective(communicator_id_group(file_key(*(const mpi_word *)call->new_file)),
                                 call->start_ticks);
    if (UNLIKELY(call->sampled) && !call->has.new_request) {
        const uint32_t root = call->has.root ? (uint32_t)root_of(call) : 0;
        needs_add_collective(group, groups_collectives_begun(group), need_of_collective(call, root),
                             root, max_u64(call->sent_bytes, call->received_bytes));
    }
}

/* The data of one-sided calls moves, at the latest, in the call that completes them. */
HOT void note_accesses(const struct call *call)
{
    struct progress_view *view = &call->recorder->progress;
    const enum function_id id = call->function;
    if (call->sized) {
        view->accesses++;
        view->accessed_bytes += max_u64(call->sent_bytes, call->received_bytes);
        return;
    }
    if (UNLIKELY(call->sampled))
        needs_add_local(view->accessed_bytes, view->accesses);
    if (id != FUNCTION_Win_lock && id != FUNCTION_Win_complete && !call->has.group)
        view->accessed_bytes = view->accesses = 0;
}

HOT void note_one_sided(const struct call *call)
{
    const struct progress_view *view = &call->recorder->progress;
    const enum function_id id = call->function;
    if (call->has.group || id == FUNCTION_Win_complete || id == FUNCTION_Win_wait ||
        id == FUNCTION_Win_test) {
        posts_note_epoch(call->recorder, id, call_group(call), call->start_ticks, call->sampled);
        return;
    }
    if (!call->has.destination) {
        if (UNLIKELY(call->sampled))
            needs_add_all_targets();
        return;
    }
    if (call->destination < 0)
        return;
    /* The others that move data have met their target in peer_cache.h. */
    if (id == FUNCTION_Get || id == FUNCTION_Rget)
        progress_meet(view, target_of(call))->is_target = true;
    if (id == FUNCTION_Win_lock || id == FUNCTION_Win_unlock) {
        struct peer_progress *target = progress_meet(view, target_of(call));
        target->is_locked = call->has.lock_type && call->lock_type == library.abi.lock_exclusive;
        target->used_ticks = call->start_ticks;
    }
    if (UNLIKELY(call->sampled))
        needs_add_target(target_of(call), max_u64(call->sent_bytes, call->received_bytes));
}

HOT void note_needs_of_other_call(const struct call *call)
{
    const struct probed_message probed = call->recorder->probed;
    if (call->function == FUNCTION_Mrecv)
        needs_add_message((struct message_need){probed.peer, MESSAGE_RECEIVED, probed.lane,
                                                probed.turn, call->received_bytes, false});
    else if (call->has.peeked_request)
        needs_add_peeked(call->recorder, library_handle(call->peeked_request), call->status);
    else if (function_may_wait(call->function))
        needs_add_unknown();
}

HOT void note_posts(const struct call *call)
{
    if (call->poll_failed)
        return;
    if (call->has.new_request)
        note_post(call);
    if (UNLIKELY(call->sampled) && function_has(call->function, TRAIT_LOCAL))
        needs_add_local(call->has.requests ? call->awaited_bytes : call->sent_bytes,
                        (uint64_t)call_request_count(call));
    if (UNLIKELY(call->sampled) && call->function == FUNCTION_Alltoall)
        needs_add_local(0, groups[call_group(call)].members - UINT64_C(1));
    if (call->has.window)
        note_accesses(call);
    if (call_is_collective(call)) {
        note_collective(call);
    } else if (call->has.window) {
        note_one_sided(call);
    } else if (call->has.new_request) {
        return;
    } else if (call->has.requests && call->has.status) {
        note_completion(call);
    } else if (call->has.source || call->has.destination) {
        if (call->has.destination)
            note_blocking_send(call);
        if (call->has.source)
            note_blocking_receive(call);
    } else if (call->has.freed_request) {
        posts_free(call->recorder, call->recorder->handles[0]);
    } else if (UNLIKELY(call->sampled)) {
        note_needs_of_other_call(call);
    }
}

/* Whether all members return from it within a few latencies. They all give the same answer. */
HOT bool synchronises(const struct call *call)
{
    if (call->function == FUNCTION_Allreduce)
        return call->sent_bytes > 0 && call->sent_bytes < PROGRESS_LARGE_BYTES;
    return call->function == FUNCTION_Barrier || call->function == FUNCTION_Comm_dup ||
           call->function == FUNCTION_Comm_split || call->function == FUNCTION_Cart_create;
}
