/* overhead.c - the costs come from the wrappers' own steps around a function that does nothing. */
#include "client/hook/wrappers/overhead.h"

#include "client/hook/wrappers/accounting.h"

#include <sys/mman.h>

enum { ROUNDS = 5 };

static int do_nothing(void)
{
    return 0;
}

static int (*volatile stand_in)(void) = do_nothing;

static __attribute__((noinline)) void slow_path(enum function_id function,
                                                const struct stack_frame *frame)
{
    struct call call = {.function = function};
    if (!accounting_admit(&call, frame))
        return;
    accounting_begin(&call, frame);
    accounting_end(&call, rule_time, stand_in());
}

HOT void wrap(struct call *call, void (*rule)(struct call *), const struct stack_frame *frame)
{
    if (!accounting_try_fast_path(call, frame)) {
        slow_path(call->function, frame);
        return;
    }
    accounting_begin(call, frame);
    const int result = stand_in();
    if (accounting_is_poll(call)) {
        accounting_end(call, rule, result);
        return;
    }
    call->end_ticks = ticks_cpu();
    if (recorder_is_in_call(call->recorder, frame) && !accounting_end_is_unusual(call, result))
        accounting_count_usual(call, rule);
}

enum { STAND_IN_COMM = 1 };

/* The null process takes the usual look-ups, and its peer is cached beforehand. */
static __attribute__((noinline)) void timed_call(void)
{
    struct call call = {.function = FUNCTION_Send,
                        .comm = STAND_IN_COMM,
                        .destination = library.abi.proc_null,
                        .count = 1,
                        .has = {.comm = true, .destination = true}};
    wrap(&call, rule_send, OUR_FRAME);
}

static __attribute__((noinline)) void untimed_poll(void)
{
    static const int found = 0;
    struct call call = {.function = FUNCTION_Iprobe, .flag = &found, .has.flag = true};
    wrap(&call, rule_probe, OUR_FRAME);
}

/* The quickest round is the one that nothing interrupted. */
static uint64_t time_round(void (*call)(void))
{
    uint64_t least = UINT64_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        const uint64_t start = timebase_now();
        for (int i = 0; i < RANK_COSTED_CALLS; i++)
            call();
        const uint64_t ticks = timebase_now() - start;
        least = ticks < least ? ticks : least;
    }
    return least;
}

struct call_costs overhead_calibrate(bool traced)
{
    struct call_costs costs = {0};
    struct recorder *recorder = recorder_map();
    if (!recorder)
        return costs;
    rows_open(&recorder->rows, &recorder->unread);
    recorder->activity = &recorder->unread.activity;
    *peer_cache_slot(recorder, PEER_SEND, STAND_IN_COMM, library.abi.proc_null) =
        (struct cached_peer){
            .comm = STAND_IN_COMM, .rank = library.abi.proc_null, .row = &recorder->nowhere};
    progress_view_open(&recorder->progress, false);
    recorder->site = recorder->sites.slots;
    recorder->due_ticks = TICKS_NEVER;
    recorder->polls.untimed_left = ROUNDS * RANK_COSTED_CALLS;

    struct segment_ring_head head = {0};
    struct ring_event event;
    recorder->tracer = (struct tracer){.events = traced ? &event : NULL, .head = &head};

    recorder_current = recorder;
    costs.untimed_ticks = time_round(untimed_poll);
    costs.timed_ticks = time_round(timed_call);
    recorder_current = NULL;
    handle_map_free(&recorder->rows.keyed_calls);
    munmap(recorder, sizeof *recorder);
    return costs;
}
