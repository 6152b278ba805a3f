#include "aggregatord/analysis/replay/unended.h"

/* TRACE_ANY stands for a peer that is not known, and SOMEBODY sums up over all senders. */
enum { SOMEBODY = TRACE_NOBODY };
enum side { RECEIVED, SENT };

static struct lookup_key key_of(enum side side, int32_t from, int32_t to)
{
    return LOOKUP_KEY(side, (uint32_t)from, (uint32_t)to);
}

static int64_t posted_ns(const struct replay *replay, enum side side, int32_t from, int32_t to)
{
    const int64_t *ns = lookup_find(&replay->unended, key_of(side, from, to));
    return ns ? *ns : NEVER_NS;
}

static void note(struct replay *replay, enum side side, int32_t from, int32_t to, int64_t ns)
{
    if (replay->unended.count >= REPLAY_TABLE_ROWS || ns >= posted_ns(replay, side, from, to))
        return;
    int64_t *row =
        replay_check(replay, lookup_make(&replay->unended, key_of(side, from, to), sizeof *row));
    if (row)
        *row = ns;
}

static void note_half(const struct traced_call *call, struct replay *replay, enum side side,
                      int32_t peer)
{
    const int32_t rank = (int32_t)call->lane->rank->rank;
    if (peer == TRACE_NOBODY)
        return;
    peer = peer < 0 ? TRACE_ANY : peer;
    note(replay, side, side == SENT ? rank : peer, side == SENT ? peer : rank, call->start_ns);
    if (side == SENT)
        note(replay, SENT, SOMEBODY, peer, call->start_ns);
}

/* Whether the call waits for, or tests, requests that were posted where the trace has a gap. */
static bool awaits_unseen(const struct replay *replay, const struct traced_call *call)
{
    const struct trace_shape *shape = traced_call_shape(call);
    const int32_t rank = (int32_t)call->lane->rank->rank;
    return call->lane->rank->has_lost_events && shape->operation != TRACE_PROBE &&
           function_class(shape->function) == CLASS_COMPLETION &&
           shape->function != FUNCTION_Iprobe && shape->function != FUNCTION_Improbe &&
           posted_ns(replay, RECEIVED, shape->peer, rank) == NEVER_NS &&
           posted_ns(replay, SENT, rank, shape->peer) == NEVER_NS;
}

static void note_last_call(struct replay *replay, const struct traced_call *call)
{
    const struct trace_shape *shape = traced_call_shape(call);
    if (shape->function == FUNCTION_Sendrecv || shape->function == FUNCTION_Sendrecv_replace) {
        note_half(call, replay, SENT, TRACE_ANY);
    } else if (shape->function == FUNCTION_Mrecv || awaits_unseen(replay, call)) {
        note_half(call, replay, SENT, shape->peer);
        note_half(call, replay, RECEIVED, shape->peer);
    }
}

void unended_note(struct replay *replay, const struct traced_call *call)
{
    for (uint32_t i = 0; i < call->count; i++) {
        const struct half *half = call->halves[i];
        if (!half || half->has_ended || !(call->events[i].event.shape.flags & TRACE_BEGINS))
            continue;
        const struct trace_event *event = &half->event;
        if (event->shape.operation == TRACE_RECEIVE)
            note_half(call, replay, RECEIVED, event->shape.peer);
        else if (event->shape.operation == TRACE_SEND &&
                 (half->is_blocking || event->sent_bytes >= EAGER_BYTES))
            note_half(call, replay, SENT, event->shape.peer);
    }
    const struct trace_shape *shape = traced_call_shape(call);
    if (shape->flags & TRACE_UNFINISHED || (shape->operation == TRACE_POLLS && call->is_last))
        note_last_call(replay, call);
    else if (shape->operation == TRACE_GAP && call->lane->polls)
        note_last_call(replay, call->lane->last);
}

static int64_t moves_ns(const struct replay *replay, int32_t from, int32_t to)
{
    const int32_t sender = from == TRACE_ANY ? SOMEBODY : from;
    return later_ns(
        earlier_ns(posted_ns(replay, SENT, sender, to), posted_ns(replay, SENT, sender, TRACE_ANY)),
        earlier_ns(posted_ns(replay, RECEIVED, from, to),
                   posted_ns(replay, RECEIVED, TRACE_ANY, to)));
}

int64_t unended_moves_ns(const struct replay *replay, int32_t rank, int32_t peer)
{
    if (replay->unended.count >= REPLAY_TABLE_ROWS)
        return 0;
    return earlier_ns(moves_ns(replay, peer, rank),
                      peer == TRACE_ANY ? NEVER_NS : moves_ns(replay, rank, peer));
}
