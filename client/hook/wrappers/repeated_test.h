/* repeated_test.h - the fast path for a test that repeats the one before it.
 *
 * Programs make these by the million, tens of nanoseconds apart, where each instruction shows. The
 * site and the row are those of the last call, so there is nothing to look up. */
#pragma once

#include "client/hook/rules/point_to_point.h"
#include "client/hook/thread/request_peers.h"

_Static_assert(FUNCTION_Testsome - FUNCTION_Test == 3, "the four tests fit beside an address");

HOT bool repeated_test_suits(enum function_id function)
{
    return function >= FUNCTION_Test && function <= FUNCTION_Testsome;
}

HOT uintptr_t repeated_test_key(const void *return_address, enum function_id function)
{
    return (uintptr_t)return_address * 4 + (function - FUNCTION_Test);
}

/* For a poll that takes another path. Other calls end the batch of untimed polls, so need not. */
HOT void repeated_test_forget(struct recorder *recorder)
{
    memset(recorder->repeat.keys, 0, sizeof recorder->repeat.keys);
}

HOT enum repeat_shape repeated_test_shape(int count)
{
    if (library.abi.handle_bytes == sizeof(uint32_t))
        return REPEAT_INTEGERS;
    return count == 1 ? REPEAT_ONE_POINTER : REPEAT_POINTERS;
}

/* After a test that failed, and was counted in its site's row. */
HOT void repeated_test_allow(const struct call *call)
{
    struct recorder *recorder = call->recorder;
    /* Every Fortran call has the binding's return address, whatever its site. */
    if (!repeated_test_suits(call->function) || !call->copied ||
        recorder->site->key != sites_key(recorder->return_address, call->function))
        return;
    struct repeated_test *repeat = &recorder->repeat;
    repeat->count = call_request_count(call);
    repeat->keys[repeated_test_shape(repeat->count)] =
        repeated_test_key(recorder->return_address, call->function);
    repeat->row = recorder->site->row;
    repeat->communicator = call_party(call).communicator;
}

/* A loop may test each of its requests in turn. They share a row if they share a communicator. */
HOT bool matches_request(struct recorder *recorder, mpi_word request)
{
    if (!UNLIKELY(request != recorder->handles[0]))
        return true;
    const union segment_party party = {.word = request_peers_word_of(request)};
    if (party.communicator != recorder->repeat.communicator)
        return false;
    recorder->handles[0] = request;
    return true;
}

HOT bool matches_requests(struct recorder *recorder, const void *requests, size_t count,
                          uint32_t handle_bytes)
{
    const struct abi abi = {.handle_bytes = handle_bytes};
    if (count == 1)
        return matches_request(recorder, abi_handle_at(&abi, requests, 0));
    while (count > 0 && recorder->handles[count - 1] == abi_handle_at(&abi, requests, count - 1))
        count--;
    return count == 0;
}

HOT bool repeated_test_matches(struct recorder *recorder, const struct call *call,
                               const void *return_address)
{
    const struct repeated_test *repeat = &recorder->repeat;
    if ((call->has.request_count && UNLIKELY(call->request_count != repeat->count)) ||
        UNLIKELY(!call->requests))
        return false;
    const uintptr_t key = repeated_test_key(return_address, call->function);
    if (!UNLIKELY(repeat->keys[REPEAT_ONE_POINTER] != key))
        return matches_requests(recorder, call->requests, 1, sizeof(mpi_word));
    const size_t count = (unsigned)call_request_count(call);
    if (repeat->keys[REPEAT_INTEGERS] == key)
        return matches_requests(recorder, call->requests, count, sizeof(uint32_t));
    return call->has.request_count && repeat->keys[REPEAT_POINTERS] == key &&
           matches_requests(recorder, call->requests, count, sizeof(mpi_word));
}

/* In place of accounting_admit and accounting_begin, which are still to do if it fails. */
HOT bool repeated_test_begin(struct call *call, const struct stack_frame *frame)
{
    struct recorder *recorder = recorder_current;
    if (UNLIKELY(!recorder) || UNLIKELY(recorder->frame) ||
        !repeated_test_matches(recorder, call, frame_return_address(frame)) ||
        !polls_skip_clock(&recorder->polls))
        return false;
    call->recorder = recorder;
    recorder_set_frame(recorder, frame);
    if (UNLIKELY((mpi_word)call->status == library.abi.status_ignore)) {
        call->status = recorder->statuses->words;
        AS_ONE_VALUE(call->status); /* a branch takes fewer steps than a conditional move */
    }
    struct repeated_test *repeat = &recorder->repeat;
    repeat->requests = call->requests;
    if (call->has.indices)
        repeat->indices = call->indices;
    repeat->outcome = call->has.flag ? call->flag : call->completed;
    repeat->status = call->status;
    return true;
}

/* As found_nothing, for a test whose outcome is not 0. */
HOT bool repeated_test_was_of_nulls(const struct call *call)
{
    const struct repeated_test *repeat = &call->recorder->repeat;
    if (call->has.completed)
        return *repeat->outcome < 0;
    if (call->has.indices)
        return *repeat->indices < 0;
    return !call->has.request_count && call->recorder->handles[0] == library.request_null;
}

/* In place of accounting_end, if this test too has failed. Otherwise it changes nothing. */
HOT bool repeated_test_end(const struct call *call, const struct stack_frame *frame, int result)
{
    struct recorder *recorder = call->recorder;
    /* The caller has not moved to another thread, since one thread at a time calls MPI. */
    if (UNLIKELY(result != 0) || UNLIKELY(recorder->frame != frame) ||
        (UNLIKELY(*recorder->repeat.outcome != 0) && !repeated_test_was_of_nulls(call)))
        return false;
    recorder_set_frame(recorder, NULL);
    rows_add_counter(&recorder->repeat.row->calls, 1);
    return true;
}

/* Makes a call that has only its roles and its recorder ready for accounting_end. */
HOT void repeated_test_recall(struct call *call)
{
    const struct repeated_test *repeat = &call->recorder->repeat;
    call->request_count = repeat->count;
    call->requests = repeat->requests;
    call->indices = call->has.indices ? repeat->indices : NULL;
    call->flag = call->completed = repeat->outcome;
    call->status = repeat->status;
    call->party_word = (union segment_party){.communicator = repeat->communicator}.word;
    call->untimed = call->watching = true;
}
