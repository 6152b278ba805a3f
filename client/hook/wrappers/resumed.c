/* resumed.c - the calls of a thread's user-level threads overlap. Each gets only the time that no
 * other has been given since it began, so that together they never exceed the thread's. */
#include "client/hook/wrappers/resumed.h"

#include "client/hook/counters/blocked_time.h"
#include "client/hook/wrappers/accounting.h"

bool resumed_begin(struct call *call, const struct stack_frame *frame,
                   struct resumption *resumption)
{
    if (recorder_current && blocked_time_intercepts(recorder_current))
        recorder_set_frame(recorder_current, NULL);
    call->recorder = recorder_resume(call->recorder, frame, resumption);
    return call->recorder;
}

static void apply_rule(struct call *call, void (*rule)(struct call *))
{
    if (call->has.comm)
        call->peer = peer_cache_find(call->recorder, call_peer_role(call), call->comm,
                                     call_peer_rank(call), call->start_ticks);
    accounting_apply(call, rule);
}

/* As a receive whose size is known only later. */
static void count(const struct call *call, uint16_t communicator, uint64_t ticks)
{
    struct thread_rows *rows = &call->recorder->rows;
    struct segment_call_key key = {.site = call->site->place, .communicator = communicator};
    rows_count(rows, key, rows->regions, (struct segment_totals){.ticks = ticks});
    if (!call->sized)
        return;
    key.size = (uint8_t)segment_size_of(max_u64(call->sent_bytes, call->received_bytes));
    key.late = true;
    rows_count_late(rows, key,
                    (struct segment_totals){1, ticks, call->sent_bytes, call->received_bytes});
}

void resumed_end(struct call *call, void (*rule)(struct call *),
                 const struct resumption *resumption, int result)
{
    struct recorder *recorder = call->recorder;
    call->site = recorder->site;
    call->prepared = false;
    call->start_ticks = resumption->start_ticks;
    call->end_ticks = timebase_now();
    const uint64_t elapsed = saturating_between(call->start_ticks, call->end_ticks);
    const uint64_t uncounted = saturating_between(resumption->counted_ticks, elapsed);
    const bool due = accounting_is_due(call);
    recorder_show(recorder, call->site->place, resumption->party);
    const uint64_t from_ticks =
        recorder_cross_edges(recorder, call->end_ticks - uncounted, call->end_ticks);
    call->traced = recorder->tracer.events;
    if (result == 0)
        apply_rule(call, rule);
    else if (call->watching)
        complete_after_error(call, result);
    recorder_leave(recorder);
    count(call, resumption->party.communicator, call->end_ticks - from_ticks);
    if (call->traced) {
        const uint64_t ticks = call->end_ticks - from_ticks;
        call->start_ticks = from_ticks;
        trace_call(call, result, ticks, ticks);
        tracer_close_polls(&recorder->tracer, 0, 0);
    }
    if (due)
        rank_do_periodic_work(recorder, call->end_ticks);
}
