#include "aggregatord/analysis/replay/needs.h"

#include <string.h>

enum { MOST_CANDIDATES = 64 };

void need_set_add(struct replay *replay, struct need_set *set, struct need need)
{
    if (set->count == set->room) {
        if (!replay_holds(replay,
                          ARRAY_RESERVE(set->needs, set->room, 1) &&
                              (set->room % 64 || ARRAY_RESERVE(set->bits, set->room / 64, 1))))
            return;
        set->room++;
    }
    if (set->count % 64 == 0)
        set->bits[set->count / 64] = (struct need_bits){0};
    set->needs[set->count++] = need;
}

static void unwatch(struct need *need)
{
    if (!need->watcher)
        return;
    struct traced_rank *peer = need->peer;
    const struct watcher last = peer->watchers[need->watcher - 1] =
        peer->watchers[--peer->watcher_count];
    last.set->needs[last.need].watcher = need->watcher;
    need->watcher = 0;
}

void need_set_empty(struct need_set *set)
{
    for (uint32_t row = 0; row < set->count; row++)
        unwatch(&set->needs[row]);
    set->count = 0;
}

void need_set_destroy(struct need_set *set)
{
    if (!set)
        return;
    need_set_empty(set);
    free(set->needs);
    free(set->bits);
    free(set->followers);
    free(set);
}

const struct counterpart *need_counterpart(const struct need *need)
{
    static const struct counterpart long_posted = {0}, never_posted = {.posted_ns = NEVER_NS};
    if (need->kind == NEED_UNENDED)
        return &never_posted;
    return need->kind == NEED_PASSIVE ? &long_posted
           : need->collective         ? &need->collective->members[need->member].counterpart
           : need->half               ? &need->half->counterpart
                                      : &long_posted;
}

static const struct lane *lane_of(const struct need *need)
{
    const struct lane *lane = need_counterpart(need)->lane;
    return lane ? lane : need->peer->lanes;
}

/* In a file's collective call, a rank does so until the members have come. */
static bool works_on_messages(const struct need *need)
{
    if (need->peer->lanes_inside)
        return true;
    const struct lane *lane = lane_of(need);
    return lane->is_inside && lane->standing.activity != ACTIVITY_FILE &&
           function_has(traced_call_shape(lane->first)->function, TRAIT_JOINT);
}

/* What the need makes of a call: ACTIVITY_OUTSIDE once it is met. A peer that has posted its half
 * works on it in any MPI call, even one in which it waits. */
static enum activity activity_of(const struct need *need, int64_t now_ns)
{
    if (need->kind == NEED_UNKNOWN || (need->half && need->half->matching == HALF_UNMATCHED) ||
        (need->kind == NEED_UNENDED && need->order_ns <= now_ns))
        return ACTIVITY_UNKNOWN;
    const struct counterpart *counterpart = need_counterpart(need);
    const bool is_posted = counterpart->posted_ns <= now_ns;
    if (is_posted && need->kind != NEED_PASSIVE &&
        (need->kind == NEED_POST || !counterpart->half || counterpart->half->is_over))
        return ACTIVITY_OUTSIDE;
    if (is_posted && works_on_messages(need))
        return ACTIVITY_TRANSFER;
    if (need->peer->lanes_unknown)
        return ACTIVITY_UNKNOWN;
    const struct lane *lane = lane_of(need);
    const enum activity activity =
        is_posted || lane->polls_in_vain ? ACTIVITY_OUTSIDE : lane->standing.activity;
    return activity == ACTIVITY_TRANSFER || activity == ACTIVITY_UNKNOWN ? activity : ACTIVITY_WAIT;
}

bool need_refresh(struct need_set *set, uint32_t row, int64_t now_ns)
{
    struct need *need = &set->needs[row];
    const enum activity activity = activity_of(need, now_ns);
    struct need_bits *bits = &set->bits[row / 64];
    const uint64_t bit = UINT64_C(1) << row % 64;
    const bool mattered = (bits->late | bits->unknown | bits->moving) & bit;
    *bits = (struct need_bits){(bits->late & ~bit) | (activity == ACTIVITY_WAIT ? bit : 0),
                               (bits->unknown & ~bit) | (activity == ACTIVITY_UNKNOWN ? bit : 0),
                               (bits->moving & ~bit) | (activity == ACTIVITY_TRANSFER ? bit : 0)};
    if (activity == ACTIVITY_OUTSIDE)
        unwatch(need);
    return mattered || activity != ACTIVITY_OUTSIDE;
}

void need_set_watch(struct replay *replay, struct need_set *set, uint32_t first, int64_t now_ns)
{
    for (uint32_t row = first; row < set->count; row++) {
        struct need *need = &set->needs[row];
        struct traced_rank *peer = need->peer;
        if (!need_refresh(set, row, now_ns) || need->kind == NEED_UNKNOWN)
            continue;
        if (peer->watcher_count == peer->watcher_room) {
            if (!replay_holds(replay, ARRAY_RESERVE(peer->watchers, peer->watcher_room, 1)))
                return;
            peer->watcher_room++;
        }
        peer->watchers[peer->watcher_count++] = (struct watcher){set, row};
        need->watcher = peer->watcher_count;
    }
}

/* The last row before `end` whose bit is set in the word at this offset, plus 1; or `first`. */
static uint32_t last_of(const struct need_set *set, size_t offset, uint32_t first, uint32_t end)
{
    while (end > first) {
        uint64_t word;
        memcpy(&word, (const char *)&set->bits[(end - 1) / 64] + offset, sizeof word);
        word <<= 63 - (end - 1) % 64;
        if (word)
            return (uint32_t)max_u64(end - (uint32_t)__builtin_clzll(word), first);
        end = (end - 1) / 64 * 64;
    }
    return first;
}

#define LAST_OF(set, member, first, end) \
    last_of(set, offsetof(struct need_bits, member), first, end)

/* A call that ends before its peer is back in MPI has shown that it did not need the peer. */
static bool is_awaited(const struct need *need, const struct needy_call *call)
{
    int64_t due_ns = need_counterpart(need)->posted_ns;
    if (due_ns <= call->now_ns) {
        const struct lane *lane = lane_of(need);
        const struct traced_call *next = lane->first;
        if (next && lane->standing.activity == ACTIVITY_FILE)
            next = next->next;
        due_ns = next ? next->start_ns : NEVER_NS;
    }
    return due_ns <= call->end_ns || (due_ns == NEVER_NS && call->is_open);
}

/* A chain that comes back to the call's own thread is a deadlock, and has no cause. */
static struct standing standing_by(const struct need *need, enum activity activity,
                                   const struct needy_call *call)
{
    const int32_t peer = need->peer ? (int32_t)need->peer->rank : TRACE_UNKNOWN;
    if (activity == ACTIVITY_UNKNOWN || !need->peer)
        return (struct standing){.activity = ACTIVITY_UNKNOWN, peer};
    const struct lane *lane = lane_of(need);
    const bool is_posted = need_counterpart(need)->posted_ns <= call->now_ns;
    if (activity == ACTIVITY_TRANSFER && (is_posted || lane->standing.activity != activity))
        return (struct standing){.activity = activity, need->collective ? TRACE_UNKNOWN : peer};
    if (is_posted || lane->standing.activity != activity)
        return (struct standing){.activity = activity, peer, lane};
    struct standing standing = lane->standing;
    standing.peer = peer;
    if (call->lane && standing.origin == call->lane)
        return (struct standing){
            .activity = ACTIVITY_WAIT, peer, call->lane, .is_deadlocked = true};
    return standing;
}

struct standing need_set_judge(const struct need_set *set, uint32_t first, uint32_t end,
                               const struct needy_call *call)
{
    uint32_t row = LAST_OF(set, late, first, end);
    for (size_t tried = 0; row > first && tried < MOST_CANDIDATES; tried++) {
        const struct need *need = &set->needs[row - 1];
        if (lane_of(need) != call->lane && is_awaited(need, call))
            return standing_by(need, ACTIVITY_WAIT, call);
        row = LAST_OF(set, late, first, row - 1);
    }
    const uint32_t unknown = LAST_OF(set, unknown, first, end);
    if (unknown > first)
        return standing_by(&set->needs[unknown - 1], ACTIVITY_UNKNOWN, call);
    row = LAST_OF(set, moving, first, end);
    if (row > first && lane_of(&set->needs[row - 1]) == call->lane)
        return (struct standing){.activity = ACTIVITY_TRANSFER, TRACE_UNKNOWN};
    if (row > first)
        return standing_by(&set->needs[row - 1], ACTIVITY_TRANSFER, call);
    return (struct standing){.activity = ACTIVITY_OUTSIDE, TRACE_UNKNOWN};
}
