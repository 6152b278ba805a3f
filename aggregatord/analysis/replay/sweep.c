/* sweep.c - a call that needs something which has not been sent yet is parked, with its rank, until
 * it has. If that is after the call's end, the clocks are still a little wrong, and the end is
 * pushed. The thread makes the delay up in its time between calls. */
#include "aggregatord/analysis/replay/sweep.h"

#include "aggregatord/analysis/replay/calls.h"
#include "aggregatord/analysis/replay/channels.h"
#include "aggregatord/analysis/replay/clocks.h"
#include "aggregatord/analysis/replay/collectives.h"
#include "aggregatord/analysis/replay/unended.h"
#include "aggregatord/analysis/replay/windows.h"

/* What comes later than this after the end of its receive is another message. */
#define PATIENCE_ON_ONE_CLOCK_NS 100000
#define PATIENCE_BETWEEN_CLOCKS_NS 100000000

enum { MOST_RUNS_OF_POLLS = 1024 };

struct sweep {
    struct replay *replay;
    struct agenda ranks;   /* by their next calls' starts */
    struct agenda parked;  /* lanes, by their calls' ends */
    struct agenda overdue; /* those whose ends have passed */
    int64_t patience_ns;
};

static int64_t start_of(const struct sweep *sweep, const struct traced_call *call)
{
    const struct lane *lane = call->lane;
    const int64_t fitted_ns =
        clocks_place(sweep->replay->clocks, lane->rank->clock, call->start_ns);
    return later_ns(fitted_ns, lane->placed_ns + later_ns(fitted_ns - lane->fitted_ns, 0) / 2);
}

static void schedule(struct sweep *sweep, struct traced_rank *rank)
{
    if (rank->next && !rank->next->lane->parked)
        agenda_set(&sweep->ranks, &rank->due, start_of(sweep, rank->next));
    else
        agenda_remove(&sweep->ranks, &rank->due);
}

struct sweep *sweep_create(struct replay *replay)
{
    struct sweep *sweep = replay->sweep = replay_check(replay, calloc(1, sizeof *sweep));
    if (!sweep)
        return NULL;
    sweep->replay = replay;
    sweep->patience_ns =
        replay->clock_count > 1 ? PATIENCE_BETWEEN_CLOCKS_NS : PATIENCE_ON_ONE_CLOCK_NS;
    struct agenda *agendas[] = {&sweep->ranks, &sweep->parked, &sweep->overdue};
    for (size_t i = 0; i < 3; i++)
        agendas[i]->rows =
            replay_check(replay, calloc(replay->lane_count + 1, sizeof(struct agenda_row)));
    replay->channels = channels_create(replay);
    replay->collectives = collectives_create(replay);
    replay->matches = 0;
    for (size_t r = 0; r < replay->rank_count && !replay->failed; r++) {
        struct traced_rank *rank = &replay->ranks[r];
        rank->epoch = rank->has_lost_events = rank->starts_broken;
        rank->doubt_count = rank->due.place = 0;
        rank->gap_until_ns = 0;
        for (struct lane *lane = rank->lanes; lane < rank->lanes + rank->lane_count; lane++)
            *lane = (struct lane){rank, .thread = lane->thread};
        rank->calls = rank_calls_create(replay, rank, false);
        rank->next = rank->calls ? rank_calls_next(rank->calls) : NULL;
        schedule(sweep, rank);
    }
    return sweep;
}

void sweep_destroy(struct sweep *sweep)
{
    if (!sweep)
        return;
    struct replay *replay = sweep->replay;
    channels_destroy(replay->channels);
    collectives_destroy(replay->collectives);
    windows_clear(replay);
    lookup_clear(&replay->unended, free);
    for (struct traced_rank *rank = replay->ranks; rank < replay->ranks + replay->rank_count;
         rank++) {
        for (struct lane *lane = rank->lanes; lane < rank->lanes + rank->lane_count; lane++) {
            for (struct traced_call *call; (call = lane->first); traced_call_destroy(call))
                lane->first = call->next;
            half_release(lane->probed);
        }
        traced_call_destroy(rank->next);
        rank_calls_destroy(rank->calls);
        rank->next = NULL;
        rank->calls = NULL;
    }
    free(sweep->ranks.rows);
    free(sweep->parked.rows);
    free(sweep->overdue.rows);
    free(sweep);
    replay->sweep = NULL;
}

int64_t sweep_horizon_ns(const struct sweep *sweep)
{
    return earlier_ns(agenda_next_ns(&sweep->ranks),
                      earlier_ns(agenda_next_ns(&sweep->parked), agenda_next_ns(&sweep->overdue)));
}

static void push(struct replay *replay, struct traced_call *call, int64_t ns)
{
    if (ns <= call->end_ns)
        return;
    replay->totals.pushed_calls += !call->is_pushed;
    call->is_pushed = true;
    call->lane->placed_ns = call->end_ns = ns;
}

void sweep_unpark(struct sweep *sweep, struct lane *lane)
{
    const struct traced_call *call = lane->parked;
    if (!call)
        return;
    agenda_remove(lane->is_overdue ? &sweep->overdue : &sweep->parked, &lane->parking);
    for (uint32_t i = 0; lane->blockers && i < call->count; i++) {
        struct half *half = call->halves[i];
        if (!half || half->parked != lane)
            continue;
        half->parked = NULL;
        if (half->matching == HALF_PENDING)
            channels_give_up(sweep->replay->channels, half);
    }
    lane->parked = NULL;
    lane->blockers = 0;
    lane->is_overdue = false;
    schedule(sweep, lane->rank);
}

void sweep_unblock(struct replay *replay, struct half *half, int64_t ns)
{
    struct lane *lane = half->parked;
    if (!lane)
        return;
    half->parked = NULL;
    push(replay, lane->parked, ns);
    if (--lane->blockers == 0)
        sweep_unpark(replay->sweep, lane);
}

static void add_twin(struct replay *replay, struct half *half)
{
    struct half *twin = half->twin = replay_check(replay, half_create(&half->event));
    if (!twin)
        return;
    twin->is_twin = twin->is_blocking = true;
    twin->lane = half->lane;
    twin->posted_ns = half->posted_ns;
    channels_post(replay->channels, twin);
}

/* Returns whether the call must be looked at again at its end. */
static bool post(struct replay *replay, struct half *half)
{
    switch (half->event.shape.operation) {
    case TRACE_POST:
    case TRACE_COMPLETE:
        add_twin(replay, half);
        /* fall through */
    case TRACE_SEND:
    case TRACE_RECEIVE:
    case TRACE_PROBE:
    case TRACE_START:
    case TRACE_EXPOSED:
        channels_post(replay->channels, half);
        return false;
    case TRACE_COLLECTIVE:
        collectives_post(replay->collectives, half);
        return false;
    case TRACE_PUT:
    case TRACE_GET:
    case TRACE_LOCK:
    case TRACE_UNLOCK:
    case TRACE_FLUSH:
        return !replay->fits_clocks && windows_post(replay, half);
    default:
        return false;
    }
}

/* The earliest that the half can have ended; NEVER_NS if that is not known yet. */
static int64_t earliest_end_ns(const struct half *half)
{
    const enum trace_operation operation = half->event.shape.operation;
    if (!half->has_ended || half->matching == HALF_NEW || half->matching == HALF_UNMATCHED)
        return 0;
    if (half->collective) {
        const int64_t ns = collective_required_ns(half);
        return ns == NEVER_NS && (half->collective->is_doomed || !half->collective->is_open) ? 0
                                                                                             : ns;
    }
    return operation == TRACE_RECEIVE || operation == TRACE_PROBE || operation == TRACE_EXPOSED
               ? half->counterpart.posted_ns
               : 0;
}

static void settle_end(struct sweep *sweep, struct traced_call *call, bool is_contended)
{
    struct lane *lane = call->lane;
    for (uint32_t i = 0; i < call->count; i++) {
        struct half *half = traced_call_ends(call, i);
        const int64_t ns = half && !half->parked ? earliest_end_ns(half) : 0;
        if (ns == NEVER_NS) {
            half->parked = lane;
            lane->blockers++;
        } else {
            push(sweep->replay, call, ns);
        }
    }
    if (lane->blockers || is_contended) {
        lane->parked = call;
        agenda_set(&sweep->parked, &lane->parking, call->end_ns);
    }
}

/* MPI_Mrecv ends what the thread's last matched probe began. */
static void hand_over_probed(struct traced_call *call)
{
    struct lane *lane = call->lane;
    const uint32_t function = traced_call_shape(call)->function;
    if (function == FUNCTION_Mrecv && !call->halves[0]) {
        call->probed = lane->probed;
        lane->probed = NULL;
    } else if ((function == FUNCTION_Mprobe || function == FUNCTION_Improbe) && call->halves[0]) {
        half_release(lane->probed);
        lane->probed = call->halves[0];
        lane->probed->references++;
    }
}

static void enqueue(struct replay *replay, struct traced_call *call)
{
    struct lane *lane = call->lane;
    *(lane->first ? &lane->last->next : &lane->first) = call;
    lane->last = call;
    replay->held_events += call->count;
    if (traced_call_shape(call)->operation == TRACE_POLLS) {
        lane->polls = lane->polls ? lane->polls : call;
        return;
    }
    for (; lane->polls && lane->polls != call; lane->polls = lane->polls->next)
        lane->polls->ender = call;
    lane->polls = NULL;
}

static void take_call(struct sweep *sweep, struct traced_rank *rank)
{
    struct replay *replay = sweep->replay;
    struct traced_call *call = rank->next;
    struct lane *lane = call->lane;
    const int64_t start_ns = start_of(sweep, call);
    const int64_t fitted_ns = clocks_place(replay->clocks, rank->clock, call->start_ns);
    lane->fitted_ns = later_ns(clocks_place(replay->clocks, rank->clock, call->end_ns), fitted_ns);
    call->start_ns = earlier_ns(start_ns, SATURATING_MAX);
    lane->placed_ns = call->end_ns =
        earlier_ns(call->start_ns + (lane->fitted_ns - fitted_ns), SATURATING_MAX);
    const bool is_gap = traced_call_shape(call)->operation == TRACE_GAP;
    if (is_gap || call->start_ns < rank->gap_until_ns) {
        channels_break(rank);
        rank->has_lost_events = true;
        rank->gap_until_ns = later_ns(rank->gap_until_ns, is_gap ? call->end_ns : 0);
    }
    bool is_contended = false;
    for (uint32_t i = 0; i < call->count; i++) {
        struct half *half = call->halves[i];
        if (!half || half->lane)
            continue;
        half->lane = lane;
        half->posted_ns = call->start_ns;
        if (half->matching == HALF_NEW)
            is_contended |= post(replay, half);
        else if (replay_counts(replay, call->end_ns))
            replay->totals.unmatched_receives += half->event.shape.operation == TRACE_RECEIVE;
    }
    rank->next = rank_calls_next(rank->calls);
    if (replay->fits_clocks) {
        traced_call_destroy(call);
        return;
    }
    unended_note(replay, call);
    hand_over_probed(call);
    enqueue(replay, call);
    settle_end(sweep, call, is_contended);
}

static void reach_end(struct sweep *sweep, struct lane *lane)
{
    const struct traced_call *call = lane->parked;
    if (lane->blockers == 0) {
        if (call->halves[0])
            windows_find_holder(sweep->replay, call->halves[0]);
        sweep_unpark(sweep, lane);
        return;
    }
    agenda_remove(&sweep->parked, &lane->parking);
    agenda_set(&sweep->overdue, &lane->parking, call->end_ns);
    lane->is_overdue = true;
}

/* Failed polls bring along the call that ends them, however long they last. */
struct lane *sweep_step(struct sweep *sweep)
{
    const int64_t start_ns = agenda_next_ns(&sweep->ranks), end_ns = agenda_next_ns(&sweep->parked);
    if (sweep->overdue.count &&
        agenda_next_ns(&sweep->overdue) < earlier_ns(start_ns, end_ns) - sweep->patience_ns) {
        sweep_unpark(sweep, AGENDA_OWNER(sweep->overdue.rows[1].entry, struct lane, parking));
        return NULL;
    }
    if (end_ns < start_ns) {
        reach_end(sweep, AGENDA_OWNER(sweep->parked.rows[1].entry, struct lane, parking));
        return NULL;
    }
    struct traced_rank *rank = AGENDA_OWNER(sweep->ranks.rows[1].entry, struct traced_rank, due);
    struct lane *lane = rank->next->lane;
    for (uint32_t row = 2; row <= 3 && row <= sweep->ranks.count; row++) {
        const struct traced_rank *soon =
            AGENDA_OWNER(sweep->ranks.rows[row].entry, struct traced_rank, due);
        traced_call_prefetch(soon->next);
        __builtin_prefetch(soon->calls);
        __builtin_prefetch(soon->lanes);
    }
    size_t runs = 0;
    do
        take_call(sweep, rank);
    while (lane->polls && rank->next && rank->next->lane == lane && ++runs < MOST_RUNS_OF_POLLS &&
           function_class(traced_call_shape(rank->next)->function) == CLASS_COMPLETION);
    schedule(sweep, rank);
    return lane;
}
