#include "aggregatord/analysis/replay/survey.h"

#include "aggregatord/analysis/model/part.h"
#include "aggregatord/analysis/replay/calls.h"
#include "aggregatord/analysis/replay/clocks.h"

enum { MOST_RANK_STREAMS = 4 * TRACE_THREADS, MOST_BLOCK_EVENTS = 1 << 24, MOST_MEMBERS = 1 << 22 };

struct survey {
    struct replay *replay;
    struct lookup_table listed; /* the communicators whose rosters have the present rank */
    uint64_t members;
    uint64_t block_events; /* that a sweep may hold at once */
};

static void add_lanes(struct replay *replay, struct traced_rank *rank)
{
    const struct trace_stream *streams = replay->source->streams + rank->first_stream;
    rank->lanes = replay_check(replay, calloc(rank->stream_count + 1, sizeof *rank->lanes));
    if (!rank->lanes)
        return;
    rank->lanes[rank->lane_count++].rank = rank;
    for (size_t s = 0; s < rank->stream_count; s++)
        if (streams[s].thread != rank->lanes[rank->lane_count - 1].thread)
            rank->lanes[rank->lane_count++] = (struct lane){rank, .thread = streams[s].thread};
    replay->lane_count += rank->lane_count;
}

static void add_ranks(struct replay *replay)
{
    const struct trace_source *source = replay->source;
    size_t count = 1;
    for (size_t s = 1; s < source->stream_count; s++)
        count += source->streams[s].rank != source->streams[s - 1].rank;
    replay->ranks = replay_check(replay, calloc(count, sizeof *replay->ranks));
    replay->by_rank = replay_check(replay, calloc(source->world_size + 1, sizeof(void *)));
    if (!replay->ranks || !replay->by_rank)
        return;
    for (size_t first = 0, end; !replay->failed && first < source->stream_count; first = end) {
        const uint32_t number = source->streams[first].rank;
        for (end = first; end < source->stream_count && source->streams[end].rank == number;)
            end++;
        const bool is_sound = number < source->world_size && !replay->by_rank[number] &&
                              end - first <= MOST_RANK_STREAMS;
        replay->totals.damaged += !is_sound;
        if (!is_sound)
            continue;
        struct traced_rank *rank = replay->by_rank[number] = &replay->ranks[replay->rank_count++];
        *rank = (struct traced_rank){number, .first_stream = first, .stream_count = end - first};
        add_lanes(replay, rank);
    }
}

/* A roster that there was no room for lacks members, as if they were not traced. */
static void enrol(struct survey *survey, const struct traced_rank *rank,
                  const struct trace_shape *shape)
{
    struct replay *replay = survey->replay;
    const struct lookup_key key = LOOKUP_KEY(shape->communicator);
    if (shape->operation != TRACE_COLLECTIVE || survey->members == MOST_MEMBERS ||
        lookup_find(&survey->listed, key))
        return;
    struct peer_list *roster = lookup_take(&replay->rosters, key);
    if (!roster && replay->rosters.count >= REPLAY_TABLE_ROWS)
        return;
    survey->members++;
    peer_list_add(replay, &roster, (int32_t)rank->rank);
    if (roster && !replay_holds(replay, lookup_put(&replay->rosters, key, roster)))
        free(roster);
    replay_holds(replay, lookup_put(&survey->listed, key, survey));
}

static void count_call(struct survey *survey, struct traced_rank *rank,
                       const struct traced_call *call)
{
    const struct trace_shape *shape = traced_call_shape(call);
    const bool is_gap = shape->operation == TRACE_GAP;
    if (trace_is_suspension(shape))
        return;
    clocks_note_time(survey->replay->clocks, rank->clock, call->start_ns, call->end_ns, is_gap);
    if (call->lane->thread == 0) {
        rank->has_start |= !is_gap && !rank->has_gaps;
        rank->has_end =
            shape->function == FUNCTION_Finalize || shape->function == FUNCTION_Session_finalize;
    }
    rank->has_events = true;
    rank->has_gaps |= is_gap;
    for (uint32_t i = 0; i < call->count; i++)
        enrol(survey, rank, &call->events[i].event.shape);
}

/* The rank's clock is that of its first stream that has events. */
static void look_at_starts(struct replay *replay, struct traced_rank *rank,
                           const struct rank_calls *calls)
{
    bool has_clock = false;
    for (size_t s = 0; s < rank->stream_count; s++) {
        const struct stream_cursor *cursor = rank_calls_cursor(calls, s);
        const struct trace_stream *stream = &replay->source->streams[cursor->stream];
        if ((s == 0 && stream->thread != 0) || !cursor->block.count ||
            (cursor->has_gap && cursor->gap.shape.tag == TRACE_GAP_MISSING))
            rank->starts_broken = rank->has_gaps = true;
        if (cursor->block.count && !has_clock)
            rank->clock = clocks_add(replay->clocks, stream->part, &cursor->block);
        has_clock |= cursor->block.count > 0;
    }
}

static int by_position(const void *left, const void *right)
{
    return ORDER((*(struct half *const *)left)->position, (*(struct half *const *)right)->position);
}

static void survey_rank(struct survey *survey, struct traced_rank *rank)
{
    struct replay *replay = survey->replay;
    struct rank_calls *calls = rank_calls_create(replay, rank, true);
    if (!calls)
        return;
    look_at_starts(replay, rank, calls);
    for (struct traced_call *call; (call = rank_calls_next(calls)); traced_call_destroy(call))
        count_call(survey, rank, call);
    for (size_t s = 0; s < rank->stream_count; s++) {
        replay->totals.damaged += rank_calls_cursor(calls, s)->unreadable;
        survey->block_events += rank_calls_cursor(calls, s)->largest_block;
    }
    rank_calls_destroy(calls);
    lookup_clear(&survey->listed, NULL);
    if (rank->long_count)
        qsort(rank->long_requests, rank->long_count, sizeof(struct half *), by_position);
    replay->totals.whole_ranks += rank->has_start && rank->has_end && !rank->has_gaps;
}

void survey_run(struct replay *replay)
{
    struct survey survey = {.replay = replay};
    replay->clocks = clocks_create(replay);
    add_ranks(replay);
    for (size_t r = 0; !replay->failed && r < replay->rank_count; r++)
        survey_rank(&survey, &replay->ranks[r]);
    if (!replay->failed && survey.block_events > MOST_BLOCK_EVENTS) {
        replay->failed = true;
        error_describe(&replay->err,
                       "the trace has %zu threads, too many to replay; trace fewer with --ranks",
                       replay->lane_count);
    }
}

void survey_release(struct replay *replay)
{
    for (struct traced_rank *rank = replay->ranks;
         rank && rank < replay->ranks + replay->rank_count; rank++) {
        for (size_t i = 0; i < rank->long_count; i++)
            half_release(rank->long_requests[i]);
        free(rank->long_requests);
        free(rank->lanes);
        free(rank->watchers);
    }
    free(replay->ranks);
    free(replay->by_rank);
    lookup_clear(&replay->rosters, free);
    clocks_destroy(replay->clocks);
}
