/* overhead.c - the prices come from the wrappers' own steps around a function that does nothing. */
#include "client/hook/wrappers/overhead.h"

#include "client/hook/wrappers/accounting.h"
#include "common/scale.h"

#include <sys/mman.h>

enum { ROUNDS = 5, ROUND_CALLS = 256 };

static struct {
    uint64_t timed_round_ticks;
    uint64_t untimed_round_ticks;
    uint64_t periodic_ticks;
} overhead;

static int do_nothing(void)
{
    return 0;
}

static int (*volatile stand_in)(void) = do_nothing;

static __attribute__((noinline)) void detour(enum function_id function, const struct frame *frame)
{
    struct call call = {.function = function};
    if (!accounting_admit(&call, frame))
        return;
    accounting_begin(&call, rule_time, frame);
    accounting_end(&call, rule_time, stand_in());
}

HOT void wrap(struct call *call, void (*rule)(struct call *), const struct frame *frame)
{
    if (!accounting_shortcut(call, rule, frame)) {
        detour(call->function, frame);
        return;
    }
    accounting_begin(call, rule, frame);
    const int result = stand_in();
    if (accounting_is_poll(rule)) {
        accounting_end(call, rule, result);
        return;
    }
    call->end_ticks = ticks_cpu();
    if (recorder_is_in_call(call->recorder, frame) && !accounting_ends_oddly(call, result))
        accounting_settle(call, rule, 0, call->start_ticks);
}

enum { STAND_IN_COMM = 1 };

/* The null process takes the usual look-ups, and its route is laid beforehand. */
static __attribute__((noinline)) void timed_call(void)
{
    struct call call = {.function = FUNCTION_Send,
                        .comm = STAND_IN_COMM,
                        .destination = library.family.proc_null,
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
        for (int i = 0; i < ROUND_CALLS; i++)
            call();
        const uint64_t ticks = timebase_now() - start;
        least = ticks < least ? ticks : least;
    }
    return least;
}

void overhead_calibrate(void)
{
    struct recorder *recorder = recorder_map();
    if (!recorder)
        return;
    tally_open(&recorder->tally, &recorder->unread);
    recorder->activity = &recorder->unread.activity;
    *routes_slot(recorder, ROUTE_SEND, STAND_IN_COMM, library.family.proc_null) = (struct route){
        .comm = STAND_IN_COMM, .rank = library.family.proc_null, .row = &recorder->nowhere};
    recorder->site = recorder->sites.slots;
    recorder->due_ticks = TICKS_NEVER;
    recorder->polls.untimed_left = ROUNDS * ROUND_CALLS;

    recorder_current = recorder;
    overhead.untimed_round_ticks = time_round(untimed_poll);
    overhead.timed_round_ticks = time_round(timed_call);
    recorder_current = NULL;
    handle_map_free(&recorder->tally.keyed_calls);
    munmap(recorder, sizeof *recorder);
}

void overhead_add(uint64_t ticks)
{
    __atomic_fetch_add(&overhead.periodic_ticks, ticks, __ATOMIC_RELAXED);
}

static uint64_t count_calls(const struct segment *segment)
{
    uint64_t calls = 0;
    const uint32_t threads = __atomic_load_n(&segment->live.threads_used, __ATOMIC_ACQUIRE);
    for (const struct segment_thread *block = segment->threads; block < segment->threads + threads;
         block++)
        calls += __atomic_load_n(&block->activity.totals.calls, __ATOMIC_RELAXED);
    return calls;
}

uint64_t overhead_ticks(const struct segment *segment)
{
    if (!overhead.timed_round_ticks)
        return 0;
    const uint64_t untimed = recorder_untimed_polls(), calls = count_calls(segment);
    const uint64_t timed = calls > untimed ? calls - untimed : 0;
    return scale_amount(timed, overhead.timed_round_ticks, ROUND_CALLS) +
           scale_amount(untimed, overhead.untimed_round_ticks, ROUND_CALLS) +
           __atomic_load_n(&overhead.periodic_ticks, __ATOMIC_RELAXED);
}
