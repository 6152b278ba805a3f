#include "aggregatord/analysis/replay/tallies.h"

#include "aggregatord/analysis/model/figures.h"
#include "aggregatord/analysis/model/part.h"

#include <string.h>

enum { MOST_ROWS = 2 * REPLAY_TABLE_ROWS, MOST_UNRECEIVED_ROWS = 10000 };

struct tallies {
    struct replay *replay;
    struct lookup_table sites, communicators, peers, unreceived;
};

struct tallies *tallies_create(struct replay *replay)
{
    struct tallies *tallies = replay_check(replay, calloc(1, sizeof *tallies));
    if (!tallies)
        return NULL;
    const struct replay_options *options = &replay->options;
    const uint64_t from_ns = options->last_ns
                                 ? saturating_between(options->last_ns, replay->totals.span_ns)
                                 : options->from_ns;
    replay->from_ns = (int64_t)min_u64(from_ns, SATURATING_MAX);
    replay->until_ns = options->until_ns && !options->last_ns
                           ? (int64_t)min_u64(options->until_ns, SATURATING_MAX)
                           : NEVER_NS;
    tallies->replay = replay;
    return tallies;
}

void tallies_destroy(struct tallies *tallies)
{
    if (!tallies)
        return;
    lookup_clear(&tallies->sites, free);
    lookup_clear(&tallies->communicators, free);
    lookup_clear(&tallies->peers, free);
    lookup_clear(&tallies->unreceived, free);
    free(tallies);
}

/* A full table has room only for the key of the rest. The keys are read back in the end. */
static inline __attribute__((always_inline)) void *row_of(struct tallies *tallies,
                                                          struct lookup_table *table,
                                                          struct lookup_key key,
                                                          struct lookup_key rest, size_t bytes)
{
    void *row = lookup_find(table, key);
    return row ? row
               : replay_check(tallies->replay,
                              lookup_make(table, table->count < MOST_ROWS ? key : rest, bytes));
}

/* In a large run the table fills up, and most peers are then known to have no row without a look
 * at it, which would miss the processor's caches. */
static struct replayed_peer *peer_row(struct tallies *tallies, struct traced_rank *rank,
                                      int32_t peer)
{
    const uint32_t bit = (uint32_t)peer * UINT32_C(0x9e3779b1) >> (32 - RANK_PEER_BITS);
    uint64_t *word = &rank->listed_peers[bit / 64];
    const uint64_t mask = UINT64_C(1) << bit % 64;
    if (tallies->peers.count < MOST_ROWS)
        *word |= mask;
    const bool is_rest = peer == TRACE_UNKNOWN || !(*word & mask);
    if (is_rest && rank->other_peers)
        return rank->other_peers;
    struct replayed_peer *row =
        row_of(tallies, &tallies->peers, LOOKUP_KEY(rank->rank, (uint32_t)peer),
               LOOKUP_KEY(rank->rank, (uint32_t)TRACE_UNKNOWN), sizeof *row);
    if (is_rest)
        rank->other_peers = row;
    return row;
}

static double *part_of(struct time_split *split, enum activity activity)
{
    return activity == ACTIVITY_WAIT       ? &split->wait_s
           : activity == ACTIVITY_TRANSFER ? &split->transfer_s
           : activity == ACTIVITY_FILE     ? &split->file_s
                                           : &split->unclassified_s;
}

static double kept_s(const struct tallies *tallies, int64_t from_ns, int64_t until_ns)
{
    const int64_t ns = earlier_ns(until_ns, tallies->replay->until_ns) -
                       later_ns(from_ns, tallies->replay->from_ns);
    return ns > 0 ? (double)ns * 1e-9 : 0;
}

static void blame(struct call_tally *tally, const struct traced_rank *rank, int64_t ns)
{
    struct blamed_rank *cause = tally->causes, *least = cause;
    for (; cause < tally->causes + TALLY_CAUSES && cause->rank != rank; cause++)
        least = cause->ns < least->ns ? cause : least;
    if (cause < tally->causes + TALLY_CAUSES)
        cause->ns += ns;
    else if (ns > least->ns)
        *least = (struct blamed_rank){rank, ns};
}

void tallies_add_time(struct tallies *tallies, struct lane *lane, int64_t now_ns)
{
    struct call_tally *tally = lane->tally;
    const struct standing *standing = &lane->standing;
    const int64_t ns = now_ns - tally->since_ns;
    if (ns <= 0)
        return;
    const double time_s = tally->scale * kept_s(tallies, tally->since_ns, now_ns);
    tally->since_ns = now_ns;
    tally->whole_ns[standing->activity] += ns;
    struct traced_rank *origin = standing->origin ? standing->origin->rank : NULL;
    const bool has_cause =
        standing->activity == ACTIVITY_WAIT && origin && !standing->is_deadlocked;
    if (has_cause)
        blame(tally, origin, ns);
    struct replayed_peer *row = time_s > 0 ? peer_row(tallies, lane->rank, standing->peer) : NULL;
    if (!row)
        return;
    *part_of(&tally->kept, standing->activity) += time_s;
    *part_of(&row->split, standing->activity) += time_s;
    if (has_cause) {
        const double main_s = lane->thread == 0 ? time_s : 0;
        origin->figures.caused_wait_s += time_s;
        origin->figures.main_caused_s += main_s;
        if ((int32_t)origin->rank != standing->peer)
            row = peer_row(tallies, lane->rank, (int32_t)origin->rank);
        if (row) {
            row->caused_wait_s += time_s;
            row->main_caused_s += main_s;
        }
    } else if (standing->activity == ACTIVITY_TRANSFER && origin && origin != lane->rank &&
               (row = peer_row(tallies, origin, standing->origin_peer))) {
        row->held_up_s += time_s;
    }
}

static const struct traced_rank *main_cause(const struct call_tally *tally)
{
    const struct blamed_rank *most = tally->causes;
    for (size_t i = 1; i < TALLY_CAUSES; i++)
        most = tally->causes[i].ns > most->ns ? &tally->causes[i] : most;
    return most->rank;
}

/* A wait, or a run of polls, is of its first request's communicator. */
static uint64_t communicator_of(const struct traced_call *call)
{
    const struct trace_shape *shape = traced_call_shape(call);
    if (shape->communicator)
        return shape->communicator;
    if (call->ender && function_class(traced_call_shape(call->ender)->function) == CLASS_COMPLETION)
        call = call->ender;
    for (uint32_t i = 0; i < call->count; i++)
        if (call->halves[i] && call->halves[i]->event.shape.communicator)
            return call->halves[i]->event.shape.communicator;
    return 0;
}

static void add_to_rows(struct tallies *tallies, const struct lane *lane)
{
    const struct traced_call *call = lane->first;
    const struct trace_shape *shape = traced_call_shape(call);
    const struct time_split kept = lane->tally->kept;
    const uint32_t rank = lane->rank->rank;
    struct replayed_rank *figures = &lane->rank->figures;
    time_split_add(&tallies->replay->totals.split, kept);
    if (lane->thread == 0)
        time_split_add(&figures->split, kept);
    struct replayed_site *site =
        row_of(tallies, &tallies->sites,
               LOOKUP_KEY(rank, shape->function, (uint64_t)shape->module << 32 | shape->offset),
               LOOKUP_KEY(rank, shape->function), sizeof *site);
    struct replayed_communicator *communicator =
        row_of(tallies, &tallies->communicators, LOOKUP_KEY(rank, communicator_of(call)),
               LOOKUP_KEY(rank), sizeof *communicator);
    const struct traced_rank *cause = lane->thread == 0 ? main_cause(lane->tally) : NULL;
    struct replayed_peer *peer = cause ? peer_row(tallies, lane->rank, (int32_t)cause->rank) : NULL;
    if (!site || !communicator)
        return;
    time_split_add(&site->split, kept);
    time_split_add(&communicator->split, kept);
    if (peer) {
        peer->caused_calls++;
        tallies->replay->by_rank[cause->rank]->figures.caused_calls++;
    }
}

/* Pushing may carry the last calls a little past the span. */
static uint64_t shown_ns(const struct replay *replay, int64_t ns)
{
    return min_u64((uint64_t)ns, replay->totals.span_ns);
}

static void fill_in(const struct replay *replay, struct traced_call *call)
{
    for (uint32_t i = 0; i < call->count; i++) {
        struct trace_event *event = &call->events[i].event;
        const struct half *half = call->halves[i];
        if (half) {
            const struct trace_shape own = event->shape;
            *event = half->event;
            event->shape.function = own.function;
            event->shape.module = own.module;
            event->shape.offset = own.offset;
            event->shape.flags = own.flags | (half->event.shape.flags & TRACE_CANCELLED);
            call->events[i].match = half->match;
        }
        event->start_ns = shown_ns(replay, call->start_ns);
        event->end_ns = shown_ns(replay, call->end_ns);
    }
}

/* The part that it ended in gets what rounding leaves. */
static int visit_call(struct replay *replay, const struct lane *lane)
{
    const struct traced_call *call = lane->first;
    const struct call_tally *tally = lane->tally;
    uint64_t parts_ns[ACTIVITY_COUNT] = {0}, left_ns = (uint64_t)call->mpi_ns;
    for (size_t part = 0; part < ACTIVITY_COUNT; part++) {
        parts_ns[part] = min_u64((uint64_t)((double)tally->whole_ns[part] * tally->scale), left_ns);
        left_ns -= parts_ns[part];
    }
    parts_ns[lane->standing.activity] += left_ns;
    const struct traced_rank *cause = main_cause(tally);
    const struct replayed_call visited = {lane->rank->rank,
                                          lane->thread,
                                          call->events,
                                          call->count,
                                          parts_ns[ACTIVITY_WAIT],
                                          parts_ns[ACTIVITY_TRANSFER],
                                          parts_ns[ACTIVITY_FILE],
                                          parts_ns[ACTIVITY_UNKNOWN] + parts_ns[ACTIVITY_OUTSIDE],
                                          cause ? (int32_t)cause->rank : TRACE_UNKNOWN};
    return replay->visitor->call(replay->visitor->context, &visited, &replay->err);
}

static int visit_messages(struct replay *replay, const struct traced_call *call)
{
    for (uint32_t i = 0; i < call->count; i++) {
        const struct half *half = traced_call_ends(call, i);
        if (!half || !half->match || !half->has_ended ||
            half->event.shape.operation != TRACE_RECEIVE)
            continue;
        const struct counterpart *send = &half->counterpart;
        const struct replayed_message message = {
            half->match,
            half->event.shape.communicator,
            half->event.received_bytes,
            half->event.shape.tag,
            {send->lane->rank->rank, send->lane->thread, shown_ns(replay, send->posted_ns)},
            {call->lane->rank->rank, call->lane->thread, shown_ns(replay, call->end_ns)}};
        if (replay->visitor->message(replay->visitor->context, &message, &replay->err) != 0)
            return -1;
    }
    return 0;
}

static void add_traced_time(const struct tallies *tallies, struct lane *lane)
{
    const struct traced_call *call = lane->first;
    const struct trace_shape *shape = traced_call_shape(call);
    const bool counts =
        shape->operation != TRACE_GAP && function_class(shape->function) != CLASS_LIFECYCLE;
    const int64_t until_ns = counts ? call->end_ns : call->start_ns;
    if (lane->thread == 0 && lane->has_begun)
        lane->rank->figures.traced_s += kept_s(tallies, lane->counted_ns, until_ns);
    lane->has_begun = !call->is_last;
    lane->counted_ns = call->end_ns;
}

static void count_call(struct replayed_totals *totals, const struct traced_call *call)
{
    const struct trace_shape *shape = traced_call_shape(call);
    if (shape->operation == TRACE_GAP) {
        totals->gaps[shape->tag]++;
        totals->lost_events += call->events[0].event.number;
    } else {
        totals->calls++;
        totals->events += call->count;
    }
}

void tallies_add_call(struct tallies *tallies, struct lane *lane)
{
    struct replay *replay = tallies->replay;
    struct traced_call *call = lane->first;
    add_traced_time(tallies, lane);
    if (call->end_ns < replay->from_ns || call->start_ns > replay->until_ns)
        return;
    count_call(&replay->totals, call);
    if (call->mpi_ns > 0)
        add_to_rows(tallies, lane);
    const struct replay_visitor *visitor = replay->visitor;
    if (!visitor || replay->failed)
        return;
    fill_in(replay, call);
    replay->failed = (visitor->call && visit_call(replay, lane) != 0) ||
                     (visitor->message && visit_messages(replay, call) != 0);
}

void tallies_add_unreceived(struct tallies *tallies, struct replayed_unreceived messages)
{
    const uint64_t pair = (uint64_t)messages.rank << 32 | messages.peer;
    struct lookup_key key = LOOKUP_KEY(pair, messages.communicator,
                                       (uint64_t)(uint32_t)messages.tag << 32 | messages.offset);
    tallies->replay->totals.unreceived_messages += messages.messages;
    if (tallies->unreceived.count >= MOST_UNRECEIVED_ROWS &&
        !lookup_find(&tallies->unreceived, key)) {
        key = LOOKUP_KEY(pair);
        messages =
            (struct replayed_unreceived){messages.rank, messages.peer, .tag = TRACE_ANY,
                                         .messages = messages.messages, .bytes = messages.bytes};
    }
    struct replayed_unreceived *row =
        replay_check(tallies->replay, lookup_make(&tallies->unreceived, key, sizeof *row));
    if (!row)
        return;
    messages.messages += row->messages;
    messages.bytes = count_sum(messages.bytes, row->bytes);
    *row = messages;
}

static int by_key(const void *left, const void *right)
{
    const uint64_t *a = ((const struct lookup_slot *)left)->key.words;
    const uint64_t *b = ((const struct lookup_slot *)right)->key.words;
    const size_t word = a[0] != b[0] ? 0 : a[1] != b[1] ? 1 : 2;
    return ORDER(a[word], b[word]);
}

/* Copies the rows out, and leaves the table's slots in the same order, fit only to be cleared. */
static void *sorted_rows(struct tallies *tallies, struct lookup_table *table, size_t bytes,
                         size_t *count)
{
    char *rows = replay_check(tallies->replay, calloc(table->count + 1, bytes));
    if (!rows || table->count == 0)
        return rows;
    for (size_t s = 0; s < table->slot_count; s++) {
        const struct lookup_slot slot = table->slots[s];
        table->slots[s].value = NULL;
        if (slot.value)
            table->slots[(*count)++] = slot;
    }
    qsort(table->slots, *count, sizeof *table->slots, by_key);
    for (size_t i = 0; i < *count; i++)
        memcpy(rows + i * bytes, table->slots[i].value, bytes);
    return rows;
}

static void write_keys(const struct tallies *tallies, struct replayed *result)
{
    for (size_t i = 0; i < result->site_count; i++) {
        const uint64_t *key = tallies->sites.slots[i].key.words;
        result->sites[i] =
            (struct replayed_site){(uint32_t)key[0], (uint32_t)key[1], (uint32_t)(key[2] >> 32),
                                   (uint32_t)key[2], result->sites[i].split};
    }
    for (size_t i = 0; i < result->communicator_count; i++) {
        result->communicators[i].rank = tallies->communicators.slots[i].key.words[0];
        result->communicators[i].id = tallies->communicators.slots[i].key.words[1];
    }
    for (size_t i = 0; i < result->peer_count; i++) {
        result->peers[i].rank = (uint32_t)tallies->peers.slots[i].key.words[0];
        result->peers[i].peer = (int32_t)tallies->peers.slots[i].key.words[1];
    }
}

struct replayed *tallies_result(struct tallies *tallies)
{
    struct replay *replay = tallies->replay;
    struct replayed *result = replay_check(replay, calloc(1, sizeof *result));
    if (!result)
        return NULL;
    result->totals = replay->totals;
    result->ranks = replay_check(replay, calloc(replay->rank_count + 1, sizeof *result->ranks));
    for (struct traced_rank *rank = replay->ranks;
         result->ranks && rank < replay->ranks + replay->rank_count; rank++) {
        rank->figures.rank = rank->rank;
        rank->figures.has_start = rank->has_start;
        if (rank->has_events)
            result->ranks[result->rank_count++] = rank->figures;
    }
#define SORT(rows, count) \
    result->rows = sorted_rows(tallies, &tallies->rows, sizeof *result->rows, &result->count)
    SORT(sites, site_count);
    SORT(communicators, communicator_count);
    SORT(peers, peer_count);
    SORT(unreceived, unreceived_count);
#undef SORT
    write_keys(tallies, result);
    if (!replay->failed)
        return result;
    replayed_destroy(result);
    return NULL;
}
