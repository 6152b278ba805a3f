/* accounting.h - the steps around every counted call, chosen by the roles that it has. */
#pragma once

#include "client/hook/mpi/communicator_id.h"
#include "client/hook/mpi/fortran.h"
#include "client/hook/mpi/free_guard.h"
#include "client/hook/rank.h"
#include "client/hook/rules/collectives.h"
#include "client/hook/rules/files.h"
#include "client/hook/rules/one_sided.h"
#include "client/hook/rules/point_to_point.h"
#include "client/hook/rules/posts.h"
#include "client/hook/thread/request_peers.h"
#include "client/hook/trace/call_events.h"
#include "client/hook/waits/shown_call.h"
#include "client/hook/wrappers/repeated_test.h"

_Static_assert((int)REQUEST_PEERS_MOST <= (int)STATUSES_LEAST, "copied requests have statuses");

/* What it takes to follow a request to its end, and to look one up for a wait or test. These were
 * measured with tests/bench/run --part patterns. */
enum { REQUEST_CYCLES = 90, LOOK_UP_CYCLES = 5 };

HOT void accounting_charge(const struct call *call, uint64_t cycles)
{
    rows_add_counter(&call->recorder->rows.block->activity.request_cycles, cycles);
}

/* For a function that moves no bytes. */
HOT void rule_time(struct call *call)
{
    (void)call;
}

HOT void rule_derive(struct call *call)
{
    communicator_id_derive(library_handle(call->comm), library_handle_at(call->new_comm, 0),
                           call->start_ticks);
}

HOT void rule_post_duplicate(struct call *call)
{
    communicator_id_post_duplicate(library_handle(call->comm), library_handle_at(call->new_comm, 0),
                                   call->start_ticks);
}

HOT void rule_create_from_group(struct call *call)
{
    const mpi_word comm = library_handle_at(call->new_comm, 0);
    communicator_id_create(comm, call->end_ticks);
    call->own_group = communicator_id_group(comm);
}

HOT void rule_create_window(struct call *call)
{
    communicator_id_add_window(library_handle(call->comm), library_handle_at(call->new_window, 0),
                               call->start_ticks);
}

HOT void rule_open_file(struct call *call)
{
    communicator_id_add_file(library_handle(call->comm),
                             file_key(*(const mpi_word *)call->new_file), call->start_ticks);
}

HOT void accounting_forget_group(mpi_word handle)
{
    communicators_forget(handle);
    communicator_id_forget(handle);
    channels_forget(handle);
    recorder_forget_peers(handle);
}

/* Before the call, after which another thread may be given the handle. Also in a nested call,
 * since libraries free their handles from attribute callbacks. */
HOT void accounting_forget_handles(const struct call *call)
{
    if (call->changed_type && recorder_started())
        datatypes_forget(library_handle_at(call->changed_type, 0));
    if (call->freed_type && recorder_started()) {
        mpi_word type = library_handle_at(call->freed_type, 0);
        free_guard_note(type);
        datatypes_forget(type);
    }
    if (call->freed_request && recorder_started())
        requests_free(library_handle_at(call->freed_request, 0));
    if ((call->freed_comm || call->freed_window || call->freed_file) && recorder_started())
        accounting_forget_group(call_freed_group(call));
}

/* Returns false if the call is only to be passed on. */
HOT bool accounting_admit(struct call *call, const struct stack_frame *frame)
{
    accounting_forget_handles(call);
    /* These are local, and MPICH's mpi_f08 makes them for itself around each array section. */
    if (call->has.changed_type || call->has.freed_type)
        return false;
    call->recorder = recorder_current;
    if (UNLIKELY(!call->recorder || call->recorder->frame || LOAD_RELAXED(nesting_is_in_doubt)))
        call->recorder = rank_admit(frame, call->function);
    return call->recorder;
}

HOT bool accounting_is_poll(const struct call *call)
{
    return function_has(call->function, TRAIT_POLL);
}

/* In place of accounting_admit, for a call that needs nothing learnt, and a poll that needs no
 * clock. It calls nothing, so the arguments stay in their registers. If it fails it has changed
 * nothing. Tests have repeated_test_begin instead. */
HOT bool accounting_try_fast_path(struct call *call, const struct stack_frame *frame)
{
    struct recorder *recorder = recorder_current;
    if (UNLIKELY(!recorder) || UNLIKELY(recorder->frame))
        return false;
    AS_ONE_VALUE(recorder);
    call->recorder = recorder;
    if (!accounting_is_poll(call) && UNLIKELY(timebase.source != TICKS_CPU))
        return false;
    const void *caller = fortran_likely_caller(frame_return_address(frame));
    /* A poll goes untimed only after another, which was likely at the same site. */
    if (accounting_is_poll(call) && UNLIKELY(!recorder->polls.untimed_left))
        return false;
    call->site = accounting_is_poll(call) &&
                         !UNLIKELY(recorder->site->key != sites_key(caller, call->function))
                     ? recorder->site
                     : sites_known(&recorder->sites, caller, call->function);
    if (UNLIKELY(!call->site))
        return false;
    if (call->has.comm) {
        const mpi_word comm = library_handle(call->comm);
        call->peer = peer_cache_slot(recorder, call_peer_role(call), comm, call_peer_rank(call));
        if (!peer_cache_holds(call->peer, comm, call_peer_rank(call)))
            return false;
    }
    call->untimed = accounting_is_poll(call);
    if (call->untimed && !polls_skip_clock(&recorder->polls))
        return false;
    accounting_forget_handles(call);
    return call->prepared = true;
}

HOT void accounting_prepare(struct call *call, const struct stack_frame *frame)
{
    struct recorder *recorder = call->recorder;
    call->site =
        sites_find(&recorder->sites, fortran_caller(frame_return_address(frame), call->function),
                   call->function);
    /* What we ask of MPI must pass for nested. */
    recorder_enter(recorder, call->site, frame);
    if (call->has.comm)
        call->peer =
            peer_cache_find_early(recorder, call_peer_role(call), call->comm, call_peer_rank(call));
    call->untimed = accounting_is_poll(call) && polls_skip_clock(&recorder->polls);
}

HOT uint64_t accounting_now(const struct call *call)
{
    return call->prepared && !call->untimed ? ticks_cpu() : timebase_now();
}

/* `requests` of them are in the recorder's handles. Returns the time afterwards. */
HOT uint64_t accounting_show(const struct call *call, size_t requests, uint64_t now_ticks)
{
    const int given = call->has.receive_tag ? call->receive_tag : call->tag;
    const bool has_tag = call->has.receive_tag || call->has.tag;
    const struct shown_tag tag = {!has_tag    ? SEGMENT_NO_TAG
                                  : given < 0 ? SEGMENT_ANY_TAG
                                              : given,
                                  !call->has.destination};
    return shown_call_write(call->recorder, now_ticks, tag, requests);
}

HOT void accounting_begin(struct call *call, const struct stack_frame *frame)
{
    struct recorder *recorder = call->recorder;
    if (call->prepared)
        recorder_enter(recorder, call->site, frame);
    else
        accounting_prepare(call, frame);
    if (accounting_is_poll(call))
        repeated_test_forget(recorder);
    const bool copies =
        call->has.requests && request_peers_can_tell(call->requests, call_request_count(call));
    if (call->has.comm)
        call->party_word = call->peer->party.word;
    if (copies)
        call->party_word =
            request_peers_of(call->requests, call_request_count(call), recorder->handles);
    if (!call->untimed) {
        struct segment_activity *activity = recorder->activity;
        recorder_show(recorder, call->site->place, call_party(call));
        call->start_ticks = accounting_now(call);
        if (!accounting_is_poll(call) && function_may_hang(call->function) &&
            UNLIKELY(call->start_ticks >= recorder->show_from_ticks))
            call->start_ticks = accounting_show(
                call, copies ? (unsigned)call_request_count(call) : 0, call->start_ticks);
        SEGMENT_SET(activity->call_start_ticks, call->start_ticks);
    }
    if (copies && call->has.request_count)
        accounting_charge(call, (uint64_t)call->request_count * LOOK_UP_CYCLES);
    if (call->has.requests) {
        call->copied = copies && !UNLIKELY(library.concurrent);
        call->watching =
            call->copied || requests_watch(recorder, call->requests, call_request_count(call));
        recorder->watched = call->watching ? (unsigned)call_request_count(call) : 0;
    }
    if (call->freed_request)
        recorder->handles[0] = library_handle_at(call->freed_request, 0);
    if (call->has.status && (call->watching || !call->has.requests) &&
        (mpi_word)call->status == library.abi.status_ignore)
        call->status = recorder->statuses->words;
}

/* The peer was not learnt before the call, or has been forgotten since. */
HOT bool accounting_lacks_peer(const struct call *call)
{
    return call->has.comm && UNLIKELY(!LOAD_RELAXED(call->peer->comm));
}

/* After the call has succeeded, and its peer is known. */
HOT void accounting_apply(struct call *call, void (*rule)(struct call *))
{
    if (call->has.comm)
        call->party_word = call->peer->party.word;
    if (call->has.new_request)
        call->posted = library_handle_at(call->new_request, 0);
    trace_before_rule(call);
    rule(call);
    if (call_is_collective(call))
        groups_count_collective(call_group(call));
    if (call->has.new_request && call->sized && function_has(call->function, TRAIT_PERSISTENT))
        prepare_collective(call);
    if (call->has.new_request || rule == rule_start)
        accounting_charge(call, (uint64_t)call_request_count(call) * REQUEST_CYCLES);
    if (call->has.new_request)
        request_peers_note(call->posted, call_party(call));
    if (call->has.new_request && !call->request_noted)
        requests_forget(call->posted);
}

HOT struct segment_call_row *accounting_row(const struct call *call)
{
    const uint16_t communicator = call_party(call).communicator;
    const uint64_t larger = max_u64(call->sent_bytes, call->received_bytes);
    if (!call->sized)
        return recorder_row(call->recorder, call->site, sites_tag(communicator, 0));
    if (UNLIKELY(!sites_row_suits(call->site, communicator, larger)))
        return recorder_row(call->recorder, call->site,
                            sites_tag(communicator, segment_size_of(larger)));
    return call->site->row;
}

/* The call's time runs from `from_ticks`. */
HOT void accounting_count(struct call *call, void (*rule)(struct call *), int result,
                          uint64_t from_ticks)
{
    struct recorder *recorder = call->recorder;
    if (!UNLIKELY(result != 0)) {
        accounting_apply(call, rule);
        note_posts(call);
    } else if (UNLIKELY(call->sampled)) {
        needs_add_unknown();
    }
    if (UNLIKELY(call->watching && result != 0))
        complete_after_error(call, result);

    uint64_t ticks = call->end_ticks - from_ticks;
    if (call->poll)
        ticks = recorder_settle_poll(recorder, from_ticks, call->end_ticks, call->poll_failed,
                                     call->has.requests ? call_request_count(call) : 0);
    else if (UNLIKELY(recorder->polls.unbroken))
        recorder_break_polls(recorder, from_ticks);
    const uint64_t posted_bytes = call->sent_bytes + call->received_bytes + call->awaited_bytes;
    if ((call->has.new_request || rule == rule_start) &&
        !function_has(call->function, TRAIT_PERSISTENT) &&
        UNLIKELY(posted_bytes >= POLLS_LARGE_BYTES))
        polls_expect(&recorder->polls, call->end_ticks, posted_bytes);

    recorder_leave(recorder);
    const struct segment_totals amounts = {1, ticks, call->sent_bytes, call->received_bytes};
    struct segment_call_row *row = accounting_row(call);
    if (UNLIKELY(call->due))
        rows_note_call(&recorder->rows, row, call->end_ticks, ticks);
    rows_add_to_row(row, amounts);
    rows_add_to_totals(&recorder->rows, call->function, amounts);
    if (UNLIKELY(call->sampled))
        instants_end_call(recorder, from_ticks, call->end_ticks, call_party(call).communicator,
                          call->poll_failed);
    if (synchronises(call) && instants.has_anchors && recorder->is_first && result == 0)
        instants_note_synchronisation(recorder, call_group(call), call->end_ticks);
    if (UNLIKELY(call->traced))
        trace_call(call, result, ticks, call->end_ticks - from_ticks);
    if (rule == rule_test && recorder->polls.untimed_left)
        repeated_test_allow(call);
}

/* A recorder is due at each edge of the window, so the usual path has no other test. */
HOT bool accounting_is_due(const struct call *call)
{
    return call->end_ticks >= LOAD_RELAXED(call->recorder->due_ticks);
}

HOT bool accounting_follows_sampled_polls(const struct call *call)
{
    return UNLIKELY(call->recorder->polls.unbroken) && call->recorder->is_first &&
           instants.has_open_rows;
}

/* Once the end of a timed call has been read. If not, accounting_count_usual is all that is left.
 */
HOT bool accounting_end_is_unusual(const struct call *call, int result)
{
    return UNLIKELY(result != 0) || UNLIKELY(accounting_is_due(call)) ||
           accounting_lacks_peer(call) || accounting_follows_sampled_polls(call);
}

/* After a timed call whose end is not unusual. The steps are there twice, so that an untraced call
 * keeps nothing in a register or on the stack for the trace's sake. */
HOT void accounting_count_usual(struct call *call, void (*rule)(struct call *))
{
    if (UNLIKELY(call->recorder->tracer.events)) {
        call->traced = true;
        accounting_count(call, rule, 0, call->start_ticks);
    } else {
        accounting_count(call, rule, 0, call->start_ticks);
    }
}

/* Once the end has been read. */
HOT void accounting_finish(struct call *call, void (*rule)(struct call *), int result)
{
    struct recorder *recorder = call->recorder;
    bool due = accounting_is_due(call);
    AS_ONE_VALUE(due); /* or all that follows is there twice */
    const uint64_t from_ticks =
        UNLIKELY(due) ? recorder_cross_edges(recorder, call->start_ticks, call->end_ticks)
                      : call->start_ticks;
    if (result == 0 && accounting_lacks_peer(call))
        peer_cache_learn(recorder, call->peer, call_peer_role(call), library_handle(call->comm),
                         call_peer_rank(call), call->start_ticks);
    call->traced = recorder->tracer.events;
    if ((UNLIKELY(due) && recorder->is_first) || accounting_follows_sampled_polls(call))
        call->sampled = instants_begin_call(recorder, from_ticks, call->end_ticks);
    call->due = due;
    accounting_count(call, rule, result, from_ticks);
    AS_ONE_VALUE(due);
    if (UNLIKELY(due) && accounting_is_poll(call) && recorder->activity->spin_start_ticks &&
        call->end_ticks >= recorder->show_from_ticks)
        accounting_show(call, call->has.requests ? recorder->watched : 0, call->end_ticks);
    if (UNLIKELY(due))
        rank_do_periodic_work(recorder, call->end_ticks);
}

HOT void accounting_end(struct call *call, void (*rule)(struct call *), int result)
{
    struct recorder *recorder = call->recorder;
    if (call->untimed && !UNLIKELY(result != 0 || !found_nothing(call))) {
        recorder_leave_untimed(recorder, recorder->site,
                               sites_tag(call_party(call).communicator, 0));
        if (rule == rule_test)
            repeated_test_allow(call);
        if (!call->prepared)
            polls_exclude(&recorder->polls, rule == rule_test && completed_requests(call) > 0
                                                ? POLLS_IDLE_READINGS
                                                : POLLS_LONG_WAY_READINGS);
        return;
    }
    call->end_ticks = accounting_now(call);
    if (call->untimed) {
        polls_end_batch(&recorder->polls);
        call->site = recorder->site;
        recorder->poll_totalled = true;
        call->start_ticks = call->end_ticks;
    }
    accounting_finish(call, rule, result);
}
