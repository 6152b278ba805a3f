#include "aggregatord/analysis/replay/windows.h"

enum row_kind { OF_ORIGIN, OF_TARGET, OF_PAIR };

struct window_row {
    struct peer_list *targets;  /* of an origin: those with operations since it last flushed all */
    struct counterpart release; /* of a target that has been locked exclusively: its last unlock */
};

static void destroy_row(void *value)
{
    struct window_row *row = value;
    if (row)
        free(row->targets);
    free(row);
}

void windows_clear(struct replay *replay)
{
    lookup_clear(&replay->windows, destroy_row);
}

static struct lookup_key key_of(const struct half *half, enum row_kind kind, int32_t target)
{
    const uint64_t origin = kind == OF_TARGET ? 0 : half->lane->rank->rank;
    return LOOKUP_KEY(half->event.shape.communicator, origin << 32 | (uint32_t)target, kind);
}

static struct window_row *make_row(struct replay *replay, struct lookup_key key)
{
    return replay_check(replay, lookup_make(&replay->windows, key, sizeof(struct window_row)));
}

static void note_target(struct replay *replay, const struct half *half, int32_t target)
{
    if (lookup_find(&replay->windows, key_of(half, OF_PAIR, target)))
        return;
    struct window_row *origin = make_row(replay, key_of(half, OF_ORIGIN, 0));
    if (origin && make_row(replay, key_of(half, OF_PAIR, target)))
        peer_list_add(replay, &origin->targets, target);
}

static void take_targets(struct replay *replay, struct half *half)
{
    struct window_row *origin = lookup_take(&replay->windows, key_of(half, OF_ORIGIN, 0));
    if (!origin)
        return;
    free(half->peers);
    half->peers = origin->targets;
    free(origin);
    for (uint32_t i = 0; half->peers && i < half->peers->count; i++)
        destroy_row(lookup_take(&replay->windows, key_of(half, OF_PAIR, half->peers->ranks[i])));
}

bool windows_post(struct replay *replay, struct half *half)
{
    const struct trace_shape *shape = &half->event.shape;
    if (replay->windows.count >= (size_t)2 * REPLAY_TABLE_ROWS)
        windows_clear(replay);
    if (shape->peer == TRACE_ANY && shape->operation != TRACE_LOCK)
        take_targets(replay, half);
    if (shape->peer < 0)
        return false;
    if (shape->operation == TRACE_PUT || shape->operation == TRACE_GET) {
        note_target(replay, half, shape->peer);
        return false;
    }
    const struct lookup_key key = key_of(half, OF_TARGET, shape->peer);
    struct window_row *target = shape->operation == TRACE_LOCK && shape->tag == 1
                                    ? make_row(replay, key)
                                    : lookup_find(&replay->windows, key);
    if (target && shape->operation == TRACE_UNLOCK)
        target->release = (struct counterpart){half->lane, half->posted_ns, NULL};
    return target != NULL;
}

void windows_find_holder(struct replay *replay, struct half *half)
{
    const struct window_row *target =
        lookup_find(&replay->windows, key_of(half, OF_TARGET, half->event.shape.peer));
    if (target && target->release.lane && target->release.lane->rank != half->lane->rank &&
        target->release.posted_ns > half->posted_ns)
        half->counterpart = target->release;
}
