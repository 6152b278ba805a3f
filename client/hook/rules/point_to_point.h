/* point_to_point.h - the rules for sends, receives, waits, tests and probes.
 * A rule runs only after its call has succeeded. */
#pragma once

#include "client/hook/mpi/datatypes.h"
#include "client/hook/rules/call.h"
#include "client/hook/thread/requests.h"
#include "client/hook/waits/posts.h"

HOT mpi_word note_request(struct call *call)
{
    call->request_noted = true;
    return call->posted;
}

HOT const struct cached_peer *peer_of_send(const struct call *call)
{
    return call->has.source ? peer_cache_find(call->recorder, PEER_SEND, call->comm,
                                              call->destination, call->start_ticks)
                            : call->peer;
}

HOT void rule_send(struct call *call)
{
    const struct cached_peer *peer = peer_of_send(call);
    call->sized = true;
    call->sent_bytes = datatypes_bytes(call_sent_count(call), call->type, call->start_ticks);
    rows_add_message(peer->row, call->sent_bytes);
}

HOT void rule_receive(struct call *call)
{
    if (call->has.receive_count)
        call->awaited_bytes =
            datatypes_bytes(call->receive_count, call->receive_type, call->start_ticks);
    if (call->has.new_request) {
        requests_keep_receive(note_request(call), call->site->place, call_party(call).communicator,
                              call_group(call), call->end_ticks - call->start_ticks);
    } else {
        call->received_bytes = abi_status_bytes(&library.abi.status, call->status);
        call->sized = true;
    }
}

HOT void rule_exchange(struct call *call)
{
    rule_send(call);
    rule_receive(call);
}

/* MPICH completes MPI_Isendrecv with the status of some earlier request. The room that the receive
 * has is then the best that is known. */
HOT void rule_post_exchange(struct call *call)
{
    rule_send(call);
    if (library.abi.isendrecv_has_status)
        rule_receive(call);
    else if (call->source != library.abi.proc_null)
        call->received_bytes =
            call->has.receive_count
                ? datatypes_bytes(call->receive_count, call->receive_type, call->start_ticks)
                : datatypes_bytes(call->count, call->type, call->start_ticks);
}

HOT void rule_prepare_send(struct call *call)
{
    if (call->destination == library.abi.proc_null)
        return;
    struct tracked_request request = call_request(call, REQUEST_PERSISTENT_SEND);
    request.peer = call_party(call).peer;
    request.tag = call_send_tag(call);
    request.bytes = datatypes_bytes(call->count, call->type, call->start_ticks);
    call->awaited_bytes = request.bytes;
    requests_keep(note_request(call), request);
}

/* All the partitions make one message. */
HOT void rule_prepare_partitions(struct call *call)
{
    call->count = (int64_t)(call->partition_length * (uint64_t)call->partitions);
    rule_prepare_send(call);
}

HOT void rule_prepare_receive(struct call *call)
{
    if (call->has.receive_count && call->source != library.abi.proc_null)
        call->awaited_bytes =
            datatypes_bytes(call->receive_count, call->receive_type, call->start_ticks);
    requests_keep(note_request(call), call_request(call, REQUEST_PERSISTENT_RECEIVE));
}

HOT void rule_start(struct call *call)
{
    if (call->watching)
        requests_follow(call->recorder, call->requests, call_request_count(call));
    call->awaited_bytes =
        requests_start(call->recorder, call->site->place, call->requests, call_request_count(call),
                       call->start_ticks, call->end_ticks);
}

HOT void rule_cancel(struct call *call)
{
    const mpi_word request = library_handle_at(call->cancelled_request, 0);
    requests_cancel(request);
    posts_cancel(call->recorder, request);
}

HOT void rule_probe(struct call *call)
{
    call->poll = true;
    call->poll_failed = !*call->flag;
}

HOT void rule_peek(struct call *call)
{
    rule_probe(call);
    if (*call->flag)
        requests_peek(call->recorder, library_handle(call->peeked_request), call->status);
}

/* MPI_UNDEFINED, as an index or a count, is negative in every family. */
HOT int completed_requests(const struct call *call)
{
    if (call->has.flag && !*call->flag)
        return 0;
    if (call->has.completed)
        return *call->completed;
    return call->has.indices ? *call->indices >= 0 : call_request_count(call);
}

HOT void rule_wait(struct call *call)
{
    int completed = completed_requests(call);
    if (!call->watching || completed <= 0)
        return;
    if (call->has.indices || !call->prepared)
        requests_complete(call->recorder, call->indices, call->status, completed, false);
    else
        requests_complete_all(call->recorder, call->status, completed);
}

/* A loop that tests each of its requests in turn is still spinning when some are long done. */
HOT bool found_nothing(const struct call *call)
{
    if (completed_requests(call) <= 0)
        return true;
    if (!call->watching || (call->function != FUNCTION_Test && call->function != FUNCTION_Testall))
        return false;
    if (!call->has.request_count && call->recorder->handles[0] == library.request_null)
        return true;
    return requests_were_idle(call->recorder, call->requests, call_request_count(call));
}

HOT void rule_test(struct call *call)
{
    call->poll = true;
    call->poll_failed = found_nothing(call);
    call->watching &= !call->poll_failed;
    rule_wait(call);
}

/* A wait or test of many can fail for some and complete the others. */
HOT void complete_after_error(const struct call *call, int error)
{
    bool many = call->has.completed || (call->has.request_count && !call->has.indices);
    if (call->has.status && many && library_error_is_in_status(error))
        requests_complete(call->recorder, call->indices, call->status, completed_requests(call),
                          true);
    requests_drop_freed(call->recorder, call->requests, call_request_count(call));
}
