/* tracing.c - a rank is followed while it was started with --trace, or has a window that is not
 * written yet. Its segment is kept past its end until its rings are empty. When the user's quota
 * says to wait, reading stops between two chunks, and the rings may overrun. */
#include "agentd/trace/tracing.h"

#include "agentd/segment/read.h"
#include "agentd/trace/budget.h"
#include "agentd/trace/stream.h"
#include "common/array.h"

#include <stdlib.h>

#define FLUSH_NS (2 * NS_PER_S)
#define STANDSTILL_NS (3 * NS_PER_S)
#define STANDSTILL_GAP_NS NS_PER_S
#define SHORTEST_GAP_NS NS_PER_MS

enum {
    /* A thread that was idle may start to write an event this often, and lose none. */
    BURST_NS_PER_EVENT = 300,
    /* A busy ring is read when this share of it is expected to be full. */
    READS_PER_LAP = 8,
    /* An event takes about 8 bytes, so the latest take a quarter of the budget that is left. */
    BUDGET_BYTES_PER_LATEST_EVENT = 32,
    /* Of a ring that may be in use, these are not worth a race with its writer. */
    SPARED_EVENTS = 64,
};

struct traced_rank {
    struct rank *rank;
    struct stream *streams; /* SEGMENT_RINGS of them */
    bool has_window;
    bool is_done;
};

/* One visit to one rank. */
struct visit {
    struct trace_outlet *outlet;
    struct rank *rank;
    uint64_t now_ns;
    uint64_t now_ticks; /* or its end */
    bool flushes;
    bool in_window;
    bool closes_window;
    uint64_t due_ns;
};

static uint32_t mode_of(const struct rank *rank)
{
    return rank->identity.claimed.trace;
}

static void drop_rank(struct tracing *tracing, size_t index)
{
    rank_keep_segment(tracing->ranks[index].rank, false);
    free(tracing->ranks[index].streams);
    tracing->ranks[index] = tracing->ranks[--tracing->count];
}

void tracing_clear(struct tracing *tracing)
{
    while (tracing->count > 0)
        drop_rank(tracing, tracing->count - 1);
    free(tracing->ranks);
}

static struct traced_rank *follow(struct tracing *tracing, struct rank *rank)
{
    for (size_t i = 0; i < tracing->count; i++)
        if (tracing->ranks[i].rank == rank)
            return &tracing->ranks[i];
    struct stream *streams = calloc(SEGMENT_RINGS, sizeof *streams);
    if (!streams || !ARRAY_RESERVE(tracing->ranks, tracing->count, 1)) {
        free(streams);
        rank->trace_losses |= TRACE_LOSS_BLOCKS;
        return NULL;
    }
    for (uint32_t thread = 0; thread < SEGMENT_RINGS; thread++)
        if (rank->trace.drained[thread] && mode_of(rank) != SEGMENT_TRACE_NONE)
            streams[thread] = (struct stream){
                .has_gap = true, .gap_cause = TRACE_GAP_MISSING, .gap_until_ticks = TICKS_NEVER};
    rank_keep_segment(rank, true);
    tracing->ranks[tracing->count] = (struct traced_rank){.rank = rank, .streams = streams};
    return &tracing->ranks[tracing->count++];
}

/* What an earlier window left in the rings has been written, or was too late for it. */
static void open_window(struct traced_rank *traced, uint64_t from_ticks)
{
    struct rank *rank = traced->rank;
    rank->trace.from_ticks = from_ticks;
    for (uint32_t thread = 0; mode_of(rank) == SEGMENT_TRACE_NONE && thread < SEGMENT_RINGS;
         thread++) {
        struct stream *stream = &traced->streams[thread];
        rank->trace.drained[thread] =
            thread < rank->trace_threads ? stream_read_head(rank, thread).written : 0;
        stream->is_closed = false;
        stream->has_gap = true;
        stream->gap_cause = TRACE_GAP_UNTRACED;
        stream->gap_events = 0;
        stream->gap_until_ticks = from_ticks;
    }
}

/* Returns the faults that the hook reports. */
static uint32_t read_outline(struct rank *rank)
{
    struct segment_live live;
    if (!segment_read(rank->segment_fd, offsetof(struct segment, live), &live,
                      offsetof(struct segment_live, status)))
        return 0;
    rank->trace_threads = (uint32_t)min_u64(
        max_u64(max_u64(live.threads_used, rank->trace_threads), 1), SEGMENT_RINGS);
    return live.trace_faults;
}

void tracing_add(struct tracing *tracing, struct rank *rank, uint64_t now_ns)
{
    const bool ordered = tracing->until_ns > now_ns && rank_is_live(rank) && !rank->cap;
    tracing->owner = rank->identity.uid;
    struct traced_rank *traced = NULL;
    if (rank->segment_fd >= 0 && !rank->trace.is_over &&
        (ordered || mode_of(rank) != SEGMENT_TRACE_NONE))
        traced = follow(tracing, rank);
    else if (rank->trace.is_over)
        rank_keep_segment(rank, false);
    tracing->due_ns = 0;
    if (!traced || !ordered)
        return;
    read_outline(rank);
    const uint64_t soonest_ns = now_ns + SEGMENT_STOP_NOTICE_MS * NS_PER_MS;
    const uint64_t from_ticks = rank_ticks_at(rank, max_u64(tracing->from_ns, soonest_ns));
    if (!traced->has_window)
        open_window(traced, from_ticks);
    traced->has_window = true;
    rank->trace.until_ticks =
        max_u64(rank_ticks_at(rank, tracing->until_ns), rank->trace.from_ticks);
    rank_store_trace(rank);
}

/* A window that is ordered too late for the hook to obey keeps its length. */
void tracing_order(struct tracing *tracing, uint64_t from_ns, uint64_t until_ns, uint64_t now_ns)
{
    const uint64_t start_ns = max_u64(from_ns, now_ns + SEGMENT_STOP_NOTICE_MS * NS_PER_MS);
    if (!tracing->until_ns)
        tracing->from_ns = start_ns;
    tracing->until_ns =
        max_u64(tracing->until_ns, saturating_sum(start_ns, saturating_between(from_ns, until_ns)));
    tracing->due_ns = 0;
}

static struct stream_window window_of(const struct visit *visit)
{
    const struct segment_trace_control *order = &visit->rank->trace;
    return mode_of(visit->rank) == SEGMENT_TRACE_NONE
               ? (struct stream_window){order->from_ticks, order->until_ticks}
               : (struct stream_window){0, TICKS_NEVER};
}

static void plan_next_read(struct visit *visit, struct stream *stream, uint64_t written,
                           uint64_t capacity, bool drains)
{
    const uint64_t added = saturating_between(stream->seen_written, written);
    uint64_t gap_ns = drains ? capacity * BURST_NS_PER_EVENT : STANDSTILL_GAP_NS;
    if (added && drains)
        gap_ns =
            min_u64(gap_ns, saturating_scaled(visit->now_ns - stream->seen_ns,
                                              (double)capacity / READS_PER_LAP / (double)added));
    if (added || !stream->seen_ns) {
        stream->moved_ns = visit->now_ns;
        stream->is_saved = false;
    }
    if (!stream->seen_ns)
        stream->flushed_ns = visit->now_ns;
    stream->seen_written = written;
    stream->seen_ns = visit->now_ns;
    visit->due_ns = min_u64(visit->due_ns, visit->now_ns + max_u64(gap_ns, SHORTEST_GAP_NS));
}

static void skip_to_latest(struct stream *stream, struct block_writer *writer, uint64_t written)
{
    struct rank *rank = writer->rank;
    uint64_t *drained = &rank->trace.drained[writer->thread];
    const uint64_t kept =
        min_u64(SEGMENT_LAST_RING_EVENTS - SPARED_EVENTS,
                trace_budget_left(rank) / BUDGET_BYTES_PER_LATEST_EVENT / rank->trace_threads);
    const uint64_t first = saturating_between(kept, written);
    if (first > *drained) {
        stream_note_gap(stream, writer, TRACE_GAP_UNTRACED, first - *drained, TICKS_NEVER);
        *drained = first;
    }
}

/* Writes all that the thread has done and is doing. A call that is unfinished will come again. */
static bool write_to_end(const struct visit *visit, struct stream *stream,
                         struct block_writer *writer)
{
    struct stream_window window = window_of(visit);
    const struct stream_state state = stream_read_state(visit->rank, writer->thread);
    if (!stream_drain(stream, writer, state.head.written, window))
        return false;
    window.until_ticks = min_u64(window.until_ticks, visit->now_ticks);
    const bool is_unfinished = stream_cut(stream, writer, &state, window);
    if (mode_of(visit->rank) == SEGMENT_TRACE_NONE && (writer->thread == 0 || !stream->has_gap)) {
        /* A gap of no length says until when the thread is known to have made no further call. */
        stream_write_gap(stream, writer, window.until_ticks);
        /* Past a cap the hook sees no call and no order, so it may not have written this itself. */
        if (visit->rank->cap_ticks < window.until_ticks && state.head.open.operation != TRACE_GAP)
            block_writer_add(writer, &(struct ring_event){.start_ticks = visit->rank->cap_ticks,
                                                          .end_ticks = window.until_ticks,
                                                          .peer = TRACE_UNKNOWN,
                                                          .tag = TRACE_GAP_PAUSE,
                                                          .operation = TRACE_GAP});
        if (visit->closes_window)
            block_writer_add(writer, &(struct ring_event){.start_ticks = window.until_ticks,
                                                          .peer = TRACE_UNKNOWN,
                                                          .tag = TRACE_GAP_UNTRACED,
                                                          .operation = TRACE_GAP});
    } else if (is_unfinished) {
        stream_note_gap(stream, writer, TRACE_GAP_UNTRACED, 0, TICKS_NEVER);
    }
    return true;
}

/* False if the rest is put off. */
static bool advance_stream(struct visit *visit, struct stream *stream, uint32_t thread)
{
    struct rank *rank = visit->rank;
    if (stream->is_closed)
        return true;
    const bool keeps_last = mode_of(rank) == SEGMENT_TRACE_LAST;
    const uint64_t written = stream_read_head(rank, thread).written;
    const bool drains = !keeps_last || visit->in_window;
    plan_next_read(visit, stream, written, segment_ring_events(thread, mode_of(rank)), drains);
    const bool stands_still =
        !stream->is_saved && visit->now_ns >= stream->moved_ns + STANDSTILL_NS;
    /* A whole trace has a call once, so it shows none in progress unless that is asked for. */
    const bool cuts = !rank_is_live(rank) ||
                      (keeps_last && (stands_still || (visit->flushes && !visit->in_window))) ||
                      (visit->closes_window && (mode_of(rank) != SEGMENT_TRACE_WHOLE ||
                                                stream->moved_ns + STANDSTILL_NS <= visit->now_ns));
    const bool flushes = visit->flushes || visit->now_ns >= stream->flushed_ns + FLUSH_NS;
    const uint64_t waiting = saturating_between(rank->trace.drained[thread], written);
    const uint64_t unfilled =
        flushes ? 0 : waiting % trace_block_events(rank->identity.claimed.world_size);
    if (!cuts && (!drains || waiting == unfilled))
        return true;

    struct block_writer writer;
    block_writer_open(&writer, visit->outlet, rank, thread, &stream->progress);
    if (keeps_last && !stream->is_draining)
        skip_to_latest(stream, &writer, written);
    const bool done = cuts ? write_to_end(visit, stream, &writer)
                           : stream_drain(stream, &writer, written - unfilled, window_of(visit));
    block_writer_flush(&writer);
    stream->is_draining = drains && !visit->closes_window;
    stream->is_saved |= cuts && done;
    stream->is_closed =
        done && (!rank_is_live(rank) || (cuts && mode_of(rank) == SEGMENT_TRACE_NONE));
    stream->flushed_ns = visit->now_ns;
    return done;
}

static void end_streams(struct trace_outlet *outlet, const struct traced_rank *traced,
                        enum trace_gap_cause cause)
{
    struct rank *rank = traced->rank;
    for (uint32_t thread = 0; thread < rank->trace_threads; thread++) {
        struct block_writer writer;
        block_writer_open(&writer, outlet, rank, thread, &traced->streams[thread].progress);
        block_writer_end(&writer, cause);
        rank->trace.drained[thread] = UINT64_MAX;
    }
}

/* False if the rest is put off. */
static bool advance_rank(struct tracing *tracing, struct traced_rank *traced, uint64_t now_ns,
                         bool hurried)
{
    struct rank *rank = traced->rank;
    const uint64_t now_ticks = rank_is_live(rank) ? rank_ticks_at(rank, now_ns) : rank->end_ticks;
    const bool closes = traced->has_window && now_ticks >= rank->trace.until_ticks;
    struct visit visit = {.outlet = &tracing->outlet,
                          .rank = rank,
                          .now_ns = now_ns,
                          .now_ticks = now_ticks,
                          .flushes = hurried || closes,
                          .in_window = traced->has_window,
                          .closes_window = closes,
                          .due_ns = tracing->due_ns};
    const uint32_t faults = read_outline(rank);
    const uint64_t spent_bytes = rank->trace.spent_bytes;
    bool done = true;
    for (uint32_t thread = 0; done && thread < rank->trace_threads && !rank->trace.is_over;
         thread++)
        done = advance_stream(&visit, &traced->streams[thread], thread);
    rank->trace_losses |= (faults & SEGMENT_TRACE_NO_RING ? TRACE_LOSS_RING : 0) |
                          (faults & SEGMENT_TRACE_TOO_MANY_THREADS ? TRACE_LOSS_THREADS : 0);
    if (rank->trace.is_over || (faults & SEGMENT_TRACE_NO_RING)) {
        end_streams(&tracing->outlet, traced,
                    rank->trace.is_over ? TRACE_GAP_BUDGET : TRACE_GAP_MISSING);
        rank->trace.is_over = done = true;
    }
    /* A call or pause that outlasts the window is yet to be written, and must not keep its ring. */
    const bool frees_rings = done && closes && mode_of(rank) == SEGMENT_TRACE_NONE;
    for (uint32_t thread = 0; frees_rings && thread < SEGMENT_RINGS; thread++)
        rank->trace.drained[thread] = UINT64_MAX;
    if (rank->trace.spent_bytes != spent_bytes || rank->trace.is_over || frees_rings)
        rank_store_trace(rank);
    traced->has_window &= !(done && closes);
    tracing->due_ns = visit.due_ns;
    return done;
}

/* An empty frame tells whoever ordered the window that all of its events have been written. */
static void mark_window(struct tracing *tracing)
{
    uint8_t bytes[FRAME_HEADER_BYTES];
    const struct frame frame = {.header = {FRAME_TRACE, true, tracing->outlet.part, 0},
                                .bytes = bytes,
                                .size = sizeof bytes,
                                .owner = tracing->owner};
    frame_seal(bytes, &frame.header, 0);
    tracing->outlet.keep(tracing->outlet.context, &frame);
    tracing->until_ns = 0;
}

uint64_t tracing_advance(struct tracing *tracing, uint64_t now_ns, bool hurried)
{
    if (tracing_is_idle(tracing))
        return UINT64_MAX;
    if (now_ns < tracing->due_ns && !hurried)
        return tracing->due_ns;
    tracing->due_ns = UINT64_MAX;
    for (size_t turn = 0; turn < tracing->count; turn++) {
        const size_t index = (tracing->first + turn) % tracing->count;
        struct traced_rank *traced = &tracing->ranks[index];
        const bool was_live = rank_is_live(traced->rank);
        if (traced->is_done || (!traced->has_window && mode_of(traced->rank) == SEGMENT_TRACE_NONE))
            traced->is_done |= !was_live;
        else if (advance_rank(tracing, traced, now_ns, hurried))
            traced->is_done = !was_live || traced->rank->trace.is_over;
        else {
            tracing->first = index + 1;
            return tracing->due_ns = now_ns;
        }
    }
    bool has_window = false;
    for (size_t i = tracing->count; i-- > 0;) {
        has_window |= tracing->ranks[i].has_window && !tracing->ranks[i].is_done;
        if (tracing->ranks[i].is_done)
            drop_rank(tracing, i);
    }
    if (tracing->until_ns && now_ns >= tracing->until_ns && !has_window)
        mark_window(tracing);
    if (tracing->until_ns)
        tracing->due_ns =
            min_u64(tracing->due_ns, max_u64(tracing->until_ns, now_ns + SHORTEST_GAP_NS));
    return tracing->due_ns;
}
