/* channels.c - a channel is one sender, receiver, communicator and tag. Each half bears its rank's
 * epoch, and a channel is in step for one pair of epochs: at first both 0, and later those of two
 * halves that had the same number. */
#include "aggregatord/analysis/replay/channels.h"

#include "aggregatord/analysis/replay/clocks.h"
#include "aggregatord/analysis/replay/sweep.h"
#include "aggregatord/analysis/replay/tallies.h"

enum { RECEIVES, SENDS };
enum { TAG_OF_POST = -10, TAG_OF_POST_AGAIN = -11, TAG_OF_COMPLETE = -12 };

#define OUT_OF_STEP UINT32_MAX

struct channel {
    struct lookup_key key;
    struct traced_rank *ranks[2];
    uint32_t epochs[2];
    struct half *first[2], *last[2];
    /* Sends from the head of the queue for which there was no room, all in step. */
    struct replayed_unreceived forgotten;
};

struct channels {
    struct replay *replay;
    struct lookup_table table;
    struct half_list queued[2]; /* oldest first */
    size_t counts[2];
    struct channel *spare;
};

struct channels *channels_create(struct replay *replay)
{
    struct channels *channels = replay_check(replay, calloc(1, sizeof *channels));
    if (!channels)
        return NULL;
    channels->replay = replay;
    TAILQ_INIT(&channels->queued[RECEIVES]);
    TAILQ_INIT(&channels->queued[SENDS]);
    return channels;
}

bool half_is_send(const struct half *half)
{
    const enum trace_operation operation = half->event.shape.operation;
    return operation == TRACE_SEND || operation == TRACE_POST ||
           (operation == TRACE_COMPLETE && !half->is_twin);
}

static bool is_message(const struct half *half)
{
    const enum trace_operation operation = half->event.shape.operation;
    return operation == TRACE_SEND || operation == TRACE_RECEIVE;
}

/* A post is awaited by the start, or by the complete where the start does not block. */
static int32_t tag_of(const struct half *half)
{
    switch (half->event.shape.operation) {
    case TRACE_POST:
    case TRACE_START:
        return half->is_twin ? TAG_OF_POST_AGAIN : TAG_OF_POST;
    case TRACE_COMPLETE:
    case TRACE_EXPOSED:
        return half->is_twin ? TAG_OF_POST_AGAIN : TAG_OF_COMPLETE;
    default:
        return half->event.shape.tag < 0 ? TRACE_ANY : half->event.shape.tag;
    }
}

void channels_break(struct traced_rank *rank)
{
    for (; rank->doubt_count > 0; rank->doubt_count--)
        rank->epoch += rank->doubts[rank->doubt_count - 1].times;
    rank->epoch++;
}

static void add_doubt(const struct half *half)
{
    struct traced_rank *rank = half->lane->rank;
    const struct doubt doubt = {half->event.shape.communicator, half->event.shape.peer,
                                tag_of(half), 1, half_is_send(half)};
    for (struct doubt *known = rank->doubts; known < rank->doubts + rank->doubt_count; known++)
        if (known->communicator == doubt.communicator && known->peer == doubt.peer &&
            known->tag == doubt.tag && known->is_send == doubt.is_send) {
            known->times++;
            return;
        }
    if (rank->doubt_count == RANK_DOUBTS)
        channels_break(rank);
    else
        rank->doubts[rank->doubt_count++] = doubt;
}

static uint32_t epoch_of(const struct traced_rank *rank, bool is_send, uint64_t communicator,
                         int32_t peer, int32_t tag)
{
    uint32_t epoch = rank->epoch;
    for (const struct doubt *doubt = rank->doubts; doubt < rank->doubts + rank->doubt_count;
         doubt++)
        if (doubt->is_send == is_send &&
            (!doubt->communicator || doubt->communicator == communicator) &&
            (doubt->peer < 0 || doubt->peer == peer) &&
            (doubt->tag == TRACE_ANY || doubt->tag == tag))
            epoch += doubt->times;
    return epoch;
}

static void unmatch(struct replay *replay, struct half *half)
{
    if (half->matching == HALF_UNMATCHED)
        return;
    half->matching = HALF_UNMATCHED;
    half->match = 0;
    const bool counts = is_message(half) && replay_counts(replay, half->posted_ns);
    if (counts && half_is_send(half))
        replay->totals.unmatched_sends++;
    else if (counts && half->has_ended)
        replay->totals.unmatched_receives++;
    sweep_unblock(replay, half, 0);
}

void channels_give_up(struct channels *channels, struct half *half)
{
    unmatch(channels->replay, half);
}

static void pop(struct channels *channels, struct channel *channel, size_t side)
{
    struct half *half = channel->first[side];
    channel->first[side] = half->next_queued;
    TAILQ_REMOVE(&channels->queued[side], half, queued);
    channels->counts[side]--;
    half_release(half);
}

static void drop(struct channels *channels, struct channel *channel, size_t side)
{
    unmatch(channels->replay, channel->first[side]);
    pop(channels, channel, side);
}

static void sample_clocks(struct replay *replay, const struct half *send,
                          const struct half *receive)
{
    const struct trace_event *event = &receive->event;
    const uint32_t clock = receive->lane->rank->clock;
    if (!receive->has_ended ||
        (event->shape.operation != TRACE_RECEIVE && event->shape.operation != TRACE_EXPOSED))
        return;
    const bool is_small = event->received_bytes < EAGER_BYTES;
    clocks_sample(replay->clocks, &(struct clock_sample){
                                      send->lane, receive->lane, send->posted_ns,
                                      clocks_place(replay->clocks, clock, (int64_t)event->end_ns),
                                      is_small ? (int64_t)(event->end_ns - event->start_ns) : 0,
                                      is_small && receive->ends_alone});
}

/* A probe leaves the send where it is. */
static void pair(struct channels *channels, struct channel *channel)
{
    struct replay *replay = channels->replay;
    struct half *send = channel->first[SENDS], *receive = channel->first[RECEIVES];
    const bool takes = receive->event.shape.operation != TRACE_PROBE;
    receive->matching = HALF_MATCHED;
    receive->match = send->match;
    receive->counterpart = (struct counterpart){send->lane, send->posted_ns, takes ? send : NULL};
    if (replay->fits_clocks)
        sample_clocks(replay, send, receive);
    sweep_unblock(replay, receive, send->posted_ns);
    if (takes) {
        send->matching = HALF_MATCHED;
        send->counterpart = (struct counterpart){receive->lane, receive->posted_ns, receive};
        replay->totals.matched_messages +=
            is_message(send) &&
            replay_counts(replay, later_ns(send->posted_ns, receive->posted_ns));
        pop(channels, channel, SENDS);
    }
    pop(channels, channel, RECEIVES);
}

static void lose_step(struct channels *channels, struct channel *channel)
{
    if (!channels->replay->fits_clocks)
        channels->replay->totals.unmatched_sends += channel->forgotten.messages;
    channel->forgotten.messages = 0;
    channel->epochs[SENDS] = channel->epochs[RECEIVES] = OUT_OF_STEP;
}

/* The send is long past, so the receive waited for nobody. */
static void pair_with_forgotten(struct channels *channels, struct channel *channel)
{
    struct half *receive = channel->first[RECEIVES];
    if (receive->epoch != channel->epochs[RECEIVES]) {
        lose_step(channels, channel);
        return;
    }
    receive->matching = HALF_MATCHED;
    receive->counterpart = (struct counterpart){channel->ranks[SENDS]->lanes, 0, NULL};
    if (receive->event.shape.operation != TRACE_PROBE) {
        struct replayed_unreceived *forgotten = &channel->forgotten;
        forgotten->messages--;
        forgotten->bytes = saturating_between(receive->event.received_bytes, forgotten->bytes);
        channels->replay->totals.matched_messages +=
            is_message(receive) && replay_counts(channels->replay, receive->posted_ns);
    }
    pop(channels, channel, RECEIVES);
}

static bool can_be_one_message(const struct half *send, const struct half *receive)
{
    return receive->matching != HALF_UNMATCHED &&
           (!is_message(receive) || !receive->has_ended ||
            receive->event.received_bytes == send->event.sent_bytes);
}

/* Numbers ascend along a queue, so the lower of the two heads has no partner. */
static void pair_heads(struct channels *channels, struct channel *channel)
{
    const struct half *send = channel->first[SENDS], *receive = channel->first[RECEIVES];
    const bool is_in_step =
        send->epoch == channel->epochs[SENDS] && receive->epoch == channel->epochs[RECEIVES];
    const uint32_t sent = send->event.number, received = receive->event.number;
    if ((is_in_step || (sent && sent == received)) && can_be_one_message(send, receive)) {
        channel->epochs[SENDS] = send->epoch;
        channel->epochs[RECEIVES] = receive->epoch;
        pair(channels, channel);
        return;
    }
    lose_step(channels, channel);
    const bool is_send_lower = !sent || (received && (int32_t)(sent - received) < 0);
    drop(channels, channel, is_send_lower ? SENDS : RECEIVES);
}

static struct replayed_unreceived unreceived_of(const struct half *send)
{
    const struct trace_shape *shape = &send->event.shape;
    return (struct replayed_unreceived){
        send->lane->rank->rank, (uint32_t)shape->peer, shape->communicator, shape->tag,
        shape->function,        shape->module,         shape->offset,       1,
        send->event.sent_bytes};
}

/* An idle channel is kept only if a new one would know less, and while there is room. Without it,
 * a new one must not pass for being in step. */
static void tidy(struct channels *channels, struct channel *channel)
{
    if (channel->first[SENDS] || channel->first[RECEIVES])
        return;
    const bool is_as_new =
        !channel->epochs[SENDS] && !channel->epochs[RECEIVES] && !channel->forgotten.messages;
    if (!is_as_new && channels->table.count <= REPLAY_TABLE_ROWS + channels->counts[SENDS])
        return;
    if (channel->forgotten.messages || channel->epochs[SENDS] == OUT_OF_STEP)
        channels_break(channel->ranks[RECEIVES]);
    lose_step(channels, channel);
    free(channels->spare);
    channels->spare = lookup_take(&channels->table, channel->key);
}

static void forget_oldest(struct channels *channels, size_t side)
{
    struct half *half = TAILQ_FIRST(&channels->queued[side]);
    struct channel *channel = half->channel;
    struct replayed_unreceived *forgotten = &channel->forgotten;
    if (side == SENDS && half->epoch == channel->epochs[SENDS] && is_message(half)) {
        if (forgotten->messages++ == 0)
            *forgotten = unreceived_of(half);
        else
            forgotten->bytes = count_sum(forgotten->bytes, half->event.sent_bytes);
        pop(channels, channel, side);
    } else {
        lose_step(channels, channel);
        drop(channels, channel, side);
    }
    tidy(channels, channel);
}

static struct channel *channel_of(struct channels *channels, const struct half *half,
                                  struct traced_rank *peer, size_t side)
{
    struct traced_rank *sender = side == SENDS ? half->lane->rank : peer;
    struct traced_rank *receiver = side == SENDS ? peer : half->lane->rank;
    const struct lookup_key key =
        LOOKUP_KEY(half->event.shape.communicator, (uint64_t)sender->rank << 32 | receiver->rank,
                   (uint32_t)tag_of(half));
    struct channel *channel = lookup_find(&channels->table, key);
    if (channel)
        return channel;
    if (!channels->spare)
        channels->spare = malloc(sizeof *channel);
    channel = channels->spare;
    if (!replay_holds(channels->replay, channel && lookup_put(&channels->table, key, channel)))
        return NULL;
    channels->spare = NULL;
    *channel = (struct channel){.key = key, {[RECEIVES] = receiver, [SENDS] = sender}};
    return channel;
}

void channels_post(struct channels *channels, struct half *half)
{
    struct replay *replay = channels->replay;
    const struct trace_shape *shape = &half->event.shape;
    if (shape->peer == TRACE_NOBODY || shape->flags & TRACE_CANCELLED)
        return;
    const size_t side = half_is_send(half) ? SENDS : RECEIVES;
    const int32_t tag = tag_of(half);
    struct traced_rank *peer = replay_rank(replay, shape->peer);
    const bool is_vague =
        shape->peer < 0 || tag == TRACE_ANY || !shape->communicator || shape->flags & TRACE_FAILED;
    if (is_vague && shape->operation != TRACE_PROBE)
        add_doubt(half);
    struct channel *channel = peer && !is_vague ? channel_of(channels, half, peer, side) : NULL;
    if (!channel) {
        unmatch(replay, half);
        return;
    }
    half->epoch = epoch_of(half->lane->rank, side == SENDS, shape->communicator, shape->peer, tag);
    half->is_in_step = half->epoch == channel->epochs[side] &&
                       epoch_of(peer, side != SENDS, shape->communicator,
                                (int32_t)half->lane->rank->rank, tag) == channel->epochs[1 - side];
    half->matching = HALF_PENDING;
    half->match = side == SENDS && is_message(half) ? ++replay->matches : 0;
    half->channel = channel;
    half->references++;
    *(channel->first[side] ? &channel->last[side]->next_queued : &channel->first[side]) = half;
    channel->last[side] = half;
    TAILQ_INSERT_TAIL(&channels->queued[side], half, queued);
    channels->counts[side]++;
    while (channel->first[RECEIVES] && (channel->forgotten.messages || channel->first[SENDS]))
        (channel->forgotten.messages ? pair_with_forgotten : pair_heads)(channels, channel);
    tidy(channels, channel);
    if (channels->counts[side] > REPLAY_TABLE_ROWS)
        forget_oldest(channels, side);
}

static bool has_whole_receiver(const struct channel *channel)
{
    const struct traced_rank *receiver = channel->ranks[RECEIVES];
    return receiver->has_end && channel->epochs[RECEIVES] == 0 &&
           epoch_of(receiver, false, channel->key.words[0], (int32_t)channel->ranks[SENDS]->rank,
                    (int32_t)channel->key.words[2]) == 0;
}

void channels_destroy(struct channels *channels)
{
    if (!channels)
        return;
    struct replay *replay = channels->replay;
    for (size_t side = RECEIVES; side <= SENDS; side++)
        for (struct half *half; (half = TAILQ_FIRST(&channels->queued[side]));) {
            struct channel *channel = half->channel;
            if (side == SENDS && replay_counts(replay, half->posted_ns) && is_message(half) &&
                half->epoch == channel->epochs[SENDS] && has_whole_receiver(channel))
                tallies_add_unreceived(replay->tallies, unreceived_of(half));
            else
                unmatch(replay, half);
            pop(channels, channel, side);
        }
    for (size_t s = 0; s < channels->table.slot_count; s++) {
        struct channel *channel = channels->table.slots[s].value;
        if (channel && channel->forgotten.messages && replay->tallies &&
            has_whole_receiver(channel))
            tallies_add_unreceived(replay->tallies, channel->forgotten);
        else if (channel)
            lose_step(channels, channel);
    }
    lookup_clear(&channels->table, free);
    free(channels->spare);
    free(channels);
}
