#include "aggregatord/analysis/replay/dependence.h"

#include "aggregatord/analysis/model/part.h"
#include "aggregatord/analysis/replay/channels.h"
#include "aggregatord/analysis/replay/collectives.h"
#include "aggregatord/analysis/replay/sweep.h"
#include "aggregatord/analysis/replay/unended.h"

/* An eager send that takes longer than copying would has met a full queue at its receiver. */
#define EAGER_NS 50000
#define EAGER_NS_PER_BYTE 2

struct gathering {
    struct replay *replay;
    struct lane *lane;
    struct dependence *dependence;
    const struct traced_call *call;
};

/* Those that are not sure sort first. */
static void add_need(const struct gathering *all, struct need need, int32_t peer, bool is_sure)
{
    need.peer = replay_rank(all->replay, peer);
    if (!need.peer || (need.half && need.half->matching == HALF_UNMATCHED))
        need = (struct need){.kind = NEED_UNKNOWN, .peer = need.peer};
    else if (need.kind == NEED_PASSIVE && need.peer == all->lane->rank)
        return;
    need.order_ns = is_sure ? need_counterpart(&need)->posted_ns : -1;
    all->dependence->sure += !is_sure;
    need_set_add(all->replay, all->dependence->own, need);
}

static void add_passive(const struct gathering *all, int32_t peer, bool is_sure)
{
    if (peer != TRACE_NOBODY)
        add_need(all, (struct need){.kind = NEED_PASSIVE}, peer, is_sure);
}

static bool is_synchronous(uint32_t function)
{
    return function == FUNCTION_Ssend || function == FUNCTION_Issend ||
           function == FUNCTION_Ssend_init;
}

static void add_message(const struct gathering *all, struct half *half)
{
    const struct needy_call *call = &all->dependence->call;
    const struct trace_event *event = &half->event;
    const int32_t peer = event->shape.peer;
    const bool is_send = half_is_send(half);
    const uint64_t bytes = is_send ? event->sent_bytes : event->received_bytes;
    const bool is_small = bytes < EAGER_BYTES && !is_synchronous(event->shape.function);
    if (peer == TRACE_NOBODY)
        return;
    all->dependence->peer = peer < 0 ? TRACE_UNKNOWN : peer;
    const int64_t posted_ns = half->counterpart.posted_ns;
    if (half->matching == HALF_NEW || half->matching == HALF_UNMATCHED ||
        (half->matching == HALF_PENDING && !half->is_in_step)) {
        add_need(all, (struct need){.kind = NEED_UNKNOWN}, peer, true);
    } else if (posted_ns <= call->end_ns || (posted_ns == NEVER_NS && call->is_open)) {
        const bool is_probe = event->shape.operation == TRACE_PROBE;
        add_need(all,
                 (struct need){.kind = !is_send && (is_small || is_probe) ? NEED_POST : NEED_HALF,
                               .half = half},
                 peer, !is_send || !is_small);
    } else if (is_send && (double)(call->end_ns - all->call->start_ns) >
                              EAGER_NS + EAGER_NS_PER_BYTE * (double)bytes) {
        add_passive(all, peer, false);
    }
}

static void add_neighbours(const struct gathering *all, const struct half *half)
{
    const struct collective *collective = half->collective;
    for (uint32_t i = 0; half->peers && i < half->peers->count; i++) {
        const int32_t peer = half->peers->ranks[i];
        const uint32_t row = collective_row(collective, peer);
        const int64_t posted_ns = row ? collective->members[row - 1].counterpart.posted_ns : 0;
        if (posted_ns <= all->dependence->call.end_ns || posted_ns == NEVER_NS)
            add_need(
                all,
                row ? (struct need){.kind = NEED_HALF, .collective = collective, .member = row - 1}
                    : (struct need){.kind = NEED_UNKNOWN},
                peer, true);
    }
}

/* A blocking member is in MPI from its arrival until it has done its part. So is that of a split
 * collective, in the libraries whose members need each other for it. */
static bool works_from_arrival(const struct half *half)
{
    const uint32_t function = half->collective->function;
    return half->is_blocking ||
           (function_has(function, TRAIT_JOINT) && !function_has(function, TRAIT_NONBLOCKING));
}

static struct need_set *shared_needs(const struct gathering *all, struct collective *collective,
                                     uint32_t end, bool is_blocking)
{
    struct replay *replay = all->replay;
    if (!collective->needs &&
        !(collective->needs = replay_check(replay, calloc(1, sizeof *collective->needs))))
        return NULL;
    struct need_set *set = collective->needs;
    const uint32_t first = set->count;
    for (uint32_t row = first; row < end; row++)
        need_set_add(replay, set,
                     (struct need){.kind = is_blocking ? NEED_POST : NEED_HALF,
                                   .peer = collective->members[row].counterpart.lane->rank,
                                   .collective = collective,
                                   .member = row});
    need_set_watch(replay, set, first, all->dependence->call.now_ns);
    return replay->failed ? NULL : set;
}

/* It depends on those that came before it ended. Those that came later it evidently did not need.
 */
static void follow(const struct gathering *all, const struct half *half)
{
    struct dependence *dependence = all->dependence;
    struct collective *collective = half->collective;
    const int64_t end_ns = dependence->call.end_ns;
    const uint32_t end =
        dependence->call.is_open
            ? collective->count
            : (uint32_t)BISECT(m, 0, collective->count, collective->members[m].order_ns <= end_ns);
    struct need_set *set = shared_needs(all, collective, end, works_from_arrival(half));
    if (!set || !replay_holds(all->replay,
                              ARRAY_RESERVE(set->followers, set->follower_count, 1) &&
                                  ARRAY_RESERVE(dependence->follows, dependence->follow_count, 1)))
        return;
    const uint32_t root =
        collective_required(half) == COLLECTIVE_NEEDS_ROOT && collective->root <= end
            ? collective->root
            : 0;
    if (set->follower_count == 0 || end < set->common || end_ns < set->common_end_ns) {
        set->common = set->follower_count ? (uint32_t)min_u64(set->common, end) : end;
        set->common_end_ns = set->follower_count ? earlier_ns(set->common_end_ns, end_ns) : end_ns;
        set->seen = (struct standing){.activity = ACTIVITY_COUNT};
    }
    set->root = root ? root : set->root;
    set->has_unfinished |= (half->event.shape.flags & TRACE_UNFINISHED) != 0;
    set->followers[set->follower_count] = (struct follower){all->lane, dependence->follow_count};
    dependence->follows[dependence->follow_count++] =
        (struct follow){set, end, root, set->follower_count++};
}

static void add_file(const struct gathering *all)
{
    if (all->dependence->floor == ACTIVITY_TRANSFER)
        all->dependence->floor = ACTIVITY_FILE;
}

static void add_collective(const struct gathering *all, const struct half *half)
{
    struct collective *collective = half->collective;
    const bool is_open = all->dependence->call.is_open;
    if (is_open)
        collective_expect_absent(all->replay, collective);
    if (function_has(collective->function, TRAIT_JOINT))
        add_file(all);
    if (function_has(collective->function, TRAIT_NEIGHBOURS)) {
        add_neighbours(all, half);
        return;
    }
    /* A member that is missing either came after the call, or came unseen. */
    const bool are_all_seen = all->replay->totals.whole_ranks == all->replay->source->world_size;
    if (is_open ? collective->count < collective->size
                : collective->joined < collective->size &&
                      (!are_all_seen || collective_required_ns(half) == NEVER_NS))
        all->dependence->floor = ACTIVITY_UNKNOWN;
    follow(all, half);
}

static void add_one_sided(const struct gathering *all, const struct half *half)
{
    const int32_t target = half->event.shape.peer;
    if (target != TRACE_ANY)
        add_passive(all, target, true);
    if (target >= 0)
        all->dependence->peer = target;
    for (uint32_t i = 0; half->peers && i < half->peers->count; i++)
        add_passive(all, half->peers->ranks[i], true);
    if (half->counterpart.lane)
        add_need(all, (struct need){.kind = NEED_POST, .half = half},
                 (int32_t)half->counterpart.lane->rank->rank, true);
}

static void add_half(const struct gathering *all, struct half *half)
{
    switch (half->event.shape.operation) {
    case TRACE_SEND:
    case TRACE_RECEIVE:
    case TRACE_PROBE:
    case TRACE_START:
    case TRACE_EXPOSED:
        add_message(all, half);
        return;
    case TRACE_COMPLETE:
        if (half->twin)
            add_message(all, half->twin);
        add_passive(all, half->event.shape.peer, false);
        return;
    case TRACE_PUT:
    case TRACE_GET:
    case TRACE_LOCK:
    case TRACE_UNLOCK:
    case TRACE_FLUSH:
        add_one_sided(all, half);
        return;
    case TRACE_FILE:
        add_file(all);
        return;
    default:
        if (half->collective)
            add_collective(all, half);
        else if (half->matching == HALF_UNMATCHED)
            all->dependence->floor = ACTIVITY_UNKNOWN;
    }
}

/* Whether a call that has no half may still have waited for another rank. */
static bool may_wait_unseen(const struct traced_call *call)
{
    const uint32_t function = traced_call_shape(call)->function;
    if (function == FUNCTION_Mrecv)
        return !call->probed;
    return function_may_wait(function) && (function_class(function) != CLASS_COMPLETION ||
                                           traced_call_shape(call)->flags & TRACE_UNFINISHED);
}

static int by_order(const void *left, const void *right)
{
    const struct need *a = left, *b = right;
    return a->order_ns != b->order_ns ? ORDER(a->order_ns, b->order_ns) : ORDER(a->peer, b->peer);
}

static void put_in_order(struct need *needs, size_t count)
{
    if (count > 16) {
        qsort(needs, count, sizeof *needs, by_order);
        return;
    }
    for (size_t i = 1; i < count; i++) {
        const struct need need = needs[i];
        size_t at = i;
        for (; at > 0 && by_order(&need, &needs[at - 1]) < 0; at--)
            needs[at] = needs[at - 1];
        needs[at] = need;
    }
}

/* It has no tag or request. One that takes any source has no rank to blame. */
static void gather_for_unended(const struct gathering *all)
{
    struct dependence *dependence = all->dependence;
    const int32_t peer = traced_call_shape(all->call)->peer;
    const int64_t moves_ns = unended_moves_ns(all->replay, (int32_t)all->lane->rank->rank, peer);
    struct traced_rank *rank = replay_rank(all->replay, peer);
    dependence->peer = peer < 0 ? TRACE_UNKNOWN : peer;
    if (rank)
        need_set_add(all->replay, dependence->own,
                     (struct need){.kind = NEED_UNENDED, .peer = rank, .order_ns = moves_ns});
    if (peer == TRACE_ANY && moves_ns == NEVER_NS &&
        all->replay->rank_count == all->replay->source->world_size)
        dependence->floor = ACTIVITY_WAIT;
    else if (!rank || rank == all->lane->rank)
        dependence->floor = ACTIVITY_UNKNOWN;
}

static bool is_unended(const struct traced_call *call)
{
    const struct trace_shape *shape = traced_call_shape(call);
    const enum function_class class = function_class(shape->function);
    return shape->operation == TRACE_POLLS ||
           (shape->flags & TRACE_UNFINISHED && shape->tag == TRACE_UNKNOWN &&
            !function_has(shape->function, TRAIT_LOCAL | TRAIT_PERSISTENT) &&
            (class == CLASS_POINT_TO_POINT || class == CLASS_COMPLETION));
}

/* Even the call that only begins a file's collective may block until the members have come. */
static void gather_for_file(const struct gathering *all)
{
    struct half *half = all->call->halves[0];
    add_file(all);
    if (half)
        add_half(all, half);
    else if (function_has(traced_call_shape(all->call)->function, TRAIT_JOINT))
        all->dependence->floor = ACTIVITY_UNKNOWN;
}

static void gather(const struct gathering *all, bool is_of_polls)
{
    const struct traced_call *call = all->call;
    const struct trace_shape *shape = traced_call_shape(call);
    if (function_class(shape->function) == CLASS_FILE && !is_of_polls) {
        gather_for_file(all);
        return;
    }
    if (is_unended(call)) {
        gather_for_unended(all);
        return;
    }
    bool has_half = false;
    for (uint32_t i = 0; i < call->count; i++) {
        struct half *half = traced_call_ends(call, i);
        has_half |= half != NULL;
        if (half && !function_has(shape->function, TRAIT_LOCAL))
            add_half(all, half);
    }
    if (call->probed)
        add_message(all, call->probed);
    if (shape->flags & TRACE_FAILED || (!has_half && (is_of_polls || may_wait_unseen(call))))
        all->dependence->floor = ACTIVITY_UNKNOWN;
}

static void link_halves(struct need_set *set, bool is_linked)
{
    for (uint32_t row = 0; row < set->count; row++) {
        struct half *half = (struct half *)set->needs[row].half;
        if (half) {
            half->awaiter = is_linked ? set : NULL;
            half->need = row;
        }
    }
}

void dependence_begin(struct replay *replay, struct lane *lane, const struct traced_call *ender,
                      int64_t now_ns)
{
    struct dependence *dependence = lane->dependence;
    dependence->sure = 0;
    dependence->floor = ender ? ACTIVITY_TRANSFER : ACTIVITY_UNKNOWN;
    dependence->peer = TRACE_UNKNOWN;
    if (!ender)
        return;
    const struct trace_shape *shape = traced_call_shape(ender);
    const bool is_unfinished = shape->flags & TRACE_UNFINISHED || shape->operation == TRACE_POLLS;
    dependence->call =
        (struct needy_call){.lane = lane,
                            now_ns,
                            ender->end_ns,
                            is_unfinished || sweep_horizon_ns(replay->sweep) < ender->end_ns};
    gather(&(struct gathering){replay, lane, dependence, ender}, ender != lane->first);
    put_in_order(dependence->own->needs, dependence->own->count);
    link_halves(dependence->own, true);
    need_set_watch(replay, dependence->own, 0, now_ns);
}

void dependence_end(struct lane *lane)
{
    struct dependence *dependence = lane->dependence;
    link_halves(dependence->own, false);
    need_set_empty(dependence->own);
    for (; dependence->follow_count > 0; dependence->follow_count--) {
        const struct follow *follow = &dependence->follows[dependence->follow_count - 1];
        struct need_set *set = follow->set;
        const struct follower last = set->followers[follow->follower] =
            set->followers[--set->follower_count];
        last.lane->dependence->follows[last.follow].follower = follow->follower;
    }
}

/* One rank that is late is enough for a wait, and one that is not seen rules out a transfer. */
static struct standing graver(struct standing a, struct standing b)
{
    static const uint8_t gravity[ACTIVITY_COUNT] = {
        [ACTIVITY_TRANSFER] = 1, [ACTIVITY_FILE] = 2, [ACTIVITY_UNKNOWN] = 3, [ACTIVITY_WAIT] = 4};
    return gravity[b.activity] > gravity[a.activity] ? b : a;
}

struct standing dependence_judge(const struct lane *lane, int64_t now_ns)
{
    const struct dependence *dependence = lane->dependence;
    struct needy_call call = dependence->call;
    call.now_ns = now_ns;
    const struct need_set *own = dependence->own;
    struct standing standing = need_set_judge(own, dependence->sure, own->count, &call);
    for (uint32_t f = 0; f < dependence->follow_count; f++) {
        const struct follow *follow = &dependence->follows[f];
        const bool awaits_root =
            follow->root &&
            need_counterpart(&follow->set->needs[follow->root - 1])->posted_ns > now_ns;
        standing =
            graver(standing, need_set_judge(follow->set, awaits_root ? follow->root - 1 : 0,
                                            awaits_root ? follow->root : follow->end, &call));
    }
    if (standing.activity == ACTIVITY_OUTSIDE)
        standing = need_set_judge(own, 0, (uint32_t)min_u64(dependence->sure, own->count), &call);
    /* Behind a rank that other transfers keep from coming, no file is read or written yet. */
    if (dependence->floor != ACTIVITY_FILE || !standing.origin)
        standing =
            graver(standing, (struct standing){.activity = dependence->floor, dependence->peer});
    if (standing.activity == ACTIVITY_TRANSFER && !standing.origin) {
        standing.origin = lane;
        standing.origin_peer = standing.peer;
    }
    return standing;
}
