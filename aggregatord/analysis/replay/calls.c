#include "aggregatord/analysis/replay/calls.h"

enum { MOST_CALL_EVENTS = 1 << 17, MOST_OPEN_REQUESTS = 2 * REPLAY_TABLE_ROWS };
enum { LEAST_REACH = 256, MOST_REACH = 1 << 17, LEAST_LONG_REQUESTS = 32 };

struct lane_stream {
    struct stream_cursor cursor;
    struct lane *lane;
    int64_t shift_ns;    /* from its part's clock to the rank's */
    uint64_t stopped_ns; /* inside its next call */
};

/* What each start of a persistent request repeats. */
struct definition {
    struct trace_event event;
    struct peer_list *peers;
    uint32_t starts;
    uint32_t gaps; /* before it; a later one may hide starts */
};

struct rank_calls {
    struct replay *replay;
    struct traced_rank *rank;
    bool is_survey;
    struct traced_call *first, *last; /* read ahead */
    uint64_t position;                /* how many events have been read */
    uint32_t gaps;
    size_t next_long;
    struct lookup_table requests; /* by handle: the oldest open half */
    struct half_list open;
    struct lookup_table definitions;
    struct trace_event *events; /* of the call being read */
    size_t room;
    struct lane_stream streams[];
};

static struct lane *lane_of(struct traced_rank *rank, uint32_t thread)
{
    struct lane *lane = rank->lanes;
    while (lane->thread != thread)
        lane++;
    return lane;
}

/* Each part tells when the rank's MPI_Init returned, which puts them on the first one's clock. */
struct rank_calls *rank_calls_create(struct replay *replay, struct traced_rank *rank,
                                     bool is_survey)
{
    struct rank_calls *calls = replay_check(
        replay, calloc(1, sizeof *calls + rank->stream_count * sizeof *calls->streams));
    if (!calls)
        return NULL;
    *calls = (struct rank_calls){.replay = replay, .rank = rank, .is_survey = is_survey};
    TAILQ_INIT(&calls->open);
    if (is_survey)
        rank->reach = max_u64(REPLAY_TABLE_ROWS / 2 / replay->rank_count, LEAST_REACH);
    bool has_clock = false;
    for (size_t s = 0; s < rank->stream_count; s++) {
        struct lane_stream *stream = &calls->streams[s];
        stream->cursor =
            (struct stream_cursor){.source = replay->source, .stream = rank->first_stream + s};
        stream->lane = lane_of(rank, replay->source->streams[rank->first_stream + s].thread);
        if (!stream_cursor_peek(&stream->cursor))
            continue;
        if (!has_clock)
            rank->init_ns = (int64_t)stream->cursor.block.init_ns;
        has_clock = true;
        stream->shift_ns = rank->init_ns - (int64_t)stream->cursor.block.init_ns;
    }
    return calls;
}

const struct stream_cursor *rank_calls_cursor(const struct rank_calls *calls, size_t index)
{
    return &calls->streams[index].cursor;
}

/* The caller gets the table's reference. */
static struct half *close_oldest(struct rank_calls *calls, uint32_t handle)
{
    struct half *half = lookup_take(&calls->requests, LOOKUP_KEY(handle));
    if (!half)
        return NULL;
    if (half->next_of_handle) {
        half->next_of_handle->last_of_handle = half->last_of_handle;
        /* A slot has just been freed. */
        lookup_put(&calls->requests, LOOKUP_KEY(handle), half->next_of_handle);
    }
    TAILQ_REMOVE(&calls->open, half, open);
    calls->replay->open_requests--;
    return half;
}

static void abandon(struct rank_calls *calls, uint32_t handle)
{
    struct half *half = close_oldest(calls, handle);
    if (half)
        half->is_told = true;
    half_release(half);
}

static void abandon_all(struct rank_calls *calls)
{
    while (!TAILQ_EMPTY(&calls->open))
        abandon(calls, TAILQ_FIRST(&calls->open)->event.request);
}

static void destroy_definition(void *value)
{
    struct definition *definition = value;
    if (definition)
        free(definition->peers);
    free(definition);
}

void rank_calls_destroy(struct rank_calls *calls)
{
    if (!calls)
        return;
    for (struct traced_call *call = calls->first, *next; call; call = next) {
        next = call->next;
        traced_call_destroy(call);
    }
    abandon_all(calls);
    lookup_clear(&calls->requests, NULL);
    lookup_clear(&calls->definitions, destroy_definition);
    for (size_t s = 0; s < calls->rank->stream_count; s++)
        free(calls->streams[s].cursor.block.events);
    free(calls->events);
    free(calls);
}

/* Fills in what the event does not know. */
static void learn(struct trace_event *event, const struct trace_event *other)
{
    struct trace_shape *shape = &event->shape;
    const bool is_blank = shape->operation == TRACE_OTHER;
    if (is_blank)
        shape->operation = other->shape.operation;
    if (is_blank || (shape->peer < 0 && other->shape.peer != TRACE_UNKNOWN))
        shape->peer = other->shape.peer;
    if (is_blank || (shape->tag < 0 && other->shape.tag != TRACE_UNKNOWN))
        shape->tag = other->shape.tag;
    shape->communicator = shape->communicator ? shape->communicator : other->shape.communicator;
    shape->members = shape->members ? shape->members : other->shape.members;
    event->sent_bytes = event->sent_bytes ? event->sent_bytes : other->sent_bytes;
    event->received_bytes = event->received_bytes ? event->received_bytes : other->received_bytes;
    event->number = event->number ? event->number : other->number;
}

static void end_half(struct half *half, const struct trace_event *event,
                     const struct traced_call *call)
{
    const unsigned outcome = TRACE_CANCELLED | TRACE_FREED | TRACE_FAILED | TRACE_UNFINISHED;
    if (half->event.shape.operation == TRACE_RECEIVE)
        half->event.received_bytes = event->received_bytes;
    learn(&half->event, event);
    half->event.shape.flags |= (uint8_t)(event->shape.flags & outcome);
    half->event.start_ns = (uint64_t)call->start_ns;
    half->event.end_ns = (uint64_t)call->end_ns;
    half->has_ended = !(event->shape.flags & (TRACE_FREED | TRACE_UNFINISHED));
    half->is_told = true;
}

/* Where they are many, the reach grows until few are left. */
static void note_long(struct rank_calls *calls, const struct half *half)
{
    struct traced_rank *rank = calls->rank;
    const size_t most = max_u64(REPLAY_TABLE_ROWS / calls->replay->rank_count, LEAST_LONG_REQUESTS);
    while (rank->long_count == most && rank->reach < MOST_REACH) {
        rank->reach *= 2;
        rank->long_count = 0;
        for (size_t i = 0; i < most; i++)
            if (rank->long_requests[i]->match > rank->reach)
                rank->long_requests[rank->long_count++] = rank->long_requests[i];
            else
                half_release(rank->long_requests[i]);
    }
    if (rank->long_count == most ||
        !replay_holds(calls->replay, ARRAY_RESERVE(rank->long_requests, rank->long_count, 1)))
        return;
    struct half *copy = replay_check(calls->replay, half_create(&half->event));
    if (!copy)
        return;
    copy->has_ended = half->has_ended;
    copy->position = half->position;
    copy->match = calls->position - half->position; /* how far off it ends */
    rank->long_requests[rank->long_count++] = copy;
}

static void recall_long(struct rank_calls *calls, struct half *half)
{
    const struct traced_rank *rank = calls->rank;
    while (calls->next_long < rank->long_count &&
           rank->long_requests[calls->next_long]->position < half->position)
        calls->next_long++;
    const struct half *noted =
        calls->next_long < rank->long_count ? rank->long_requests[calls->next_long] : NULL;
    if (!noted || noted->position != half->position || noted->event.request != half->event.request)
        return;
    half->event = noted->event;
    half->has_ended = noted->has_ended;
    half->is_told = true;
}

static void open_half(struct rank_calls *calls, struct half *half)
{
    const uint32_t handle = half->event.request;
    if (calls->replay->open_requests >= MOST_OPEN_REQUESTS && !TAILQ_EMPTY(&calls->open))
        abandon(calls, TAILQ_FIRST(&calls->open)->event.request);
    struct half *oldest = lookup_find(&calls->requests, LOOKUP_KEY(handle));
    if (oldest)
        oldest->last_of_handle->next_of_handle = half;
    else if (!replay_holds(calls->replay, lookup_put(&calls->requests, LOOKUP_KEY(handle), half)))
        return;
    (oldest ? oldest : half)->last_of_handle = half;
    TAILQ_INSERT_TAIL(&calls->open, half, open);
    half->references++;
    calls->replay->open_requests++;
    if (!calls->is_survey)
        recall_long(calls, half);
}

static struct peer_list **define(struct rank_calls *calls, const struct trace_event *event)
{
    const struct lookup_key key = LOOKUP_KEY(event->request);
    destroy_definition(lookup_take(&calls->definitions, key));
    if (calls->definitions.count >= REPLAY_TABLE_ROWS)
        return NULL;
    struct definition *definition =
        replay_check(calls->replay, lookup_make(&calls->definitions, key, sizeof *definition));
    if (!definition)
        return NULL;
    definition->event = *event;
    definition->gaps = calls->gaps;
    if (event->shape.operation != TRACE_COLLECTIVE)
        definition->event.number = 0;
    return &definition->peers;
}

static struct half *begin_half(struct rank_calls *calls, const struct trace_event *event)
{
    struct half *half = replay_check(calls->replay, half_create(event));
    if (!half)
        return NULL;
    half->position = calls->position;
    const uint32_t function = event->shape.function;
    struct definition *definition =
        function == FUNCTION_Start || function == FUNCTION_Startall
            ? lookup_find(&calls->definitions, LOOKUP_KEY(event->request))
            : NULL;
    if (!definition)
        return half;
    abandon(calls, event->request);
    learn(&half->event, &definition->event);
    half->event.shape.function = definition->event.shape.function;
    if (definition->event.shape.operation == TRACE_COLLECTIVE) {
        half->event.number = definition->event.number;
        half->event.shape.peer = definition->event.shape.peer;
        half->start = definition->gaps == calls->gaps ? ++definition->starts : 0;
    }
    for (uint32_t i = 0; definition->peers && i < definition->peers->count; i++)
        peer_list_add(calls->replay, &half->peers, definition->peers->ranks[i]);
    return half;
}

/* An end whose beginning is missing has a half that cannot be matched, unless it is known that
 * there was nothing to end. */
static struct half *join_end(struct rank_calls *calls, const struct trace_event *event,
                             const struct traced_call *call, bool is_broken)
{
    struct half *half = close_oldest(calls, event->request);
    if (!half && (event->shape.flags & TRACE_FREED))
        destroy_definition(lookup_take(&calls->definitions, LOOKUP_KEY(event->request)));
    if (!half && (is_broken || event->shape.operation != TRACE_OTHER) &&
        (half = replay_check(calls->replay, half_create(event)))) {
        half->matching = HALF_UNMATCHED;
        half->position = calls->position;
    }
    if (!half)
        return NULL;
    end_half(half, event, call);
    if (calls->is_survey && calls->position - half->position > calls->rank->reach)
        note_long(calls, half);
    return half;
}

static struct half *half_of(struct rank_calls *calls, const struct trace_event *event,
                            const struct traced_call *call)
{
    const struct trace_shape *shape = &event->shape;
    if (!(shape->flags & TRACE_BEGINS))
        return event->request && shape->flags & (TRACE_ENDS | TRACE_UNFINISHED)
                   ? join_end(calls, event, call, calls->rank->has_gaps)
                   : NULL;
    const bool is_blocking = !event->request || shape->flags & (TRACE_ENDS | TRACE_UNFINISHED);
    if (is_blocking && (shape->operation == TRACE_OTHER || calls->is_survey))
        return NULL;
    struct half *half = begin_half(calls, event);
    if (half && is_blocking) {
        half->is_blocking = true;
        end_half(half, event, call);
    } else if (half) {
        open_half(calls, half);
    }
    return half;
}

static void join_halves(struct rank_calls *calls, struct traced_call *call)
{
    struct peer_list **sources = NULL;
    struct half *received = NULL;
    uint32_t receives = 0;
    for (uint32_t i = 0; i < call->count; i++, calls->position++) {
        const struct trace_event *event = &call->events[i].event;
        const enum trace_operation operation = event->shape.operation;
        call->halves[i] = NULL;
        if (trace_is_suspension(&event->shape))
            continue;
        if (operation == TRACE_GAP) {
            abandon_all(calls);
            calls->gaps++;
        } else if (operation == TRACE_NEIGHBOUR) {
            /* Only a source that sends something is sure to have come before the end. */
            if (sources && (event->number || !calls->replay->fits_clocks))
                peer_list_add(calls->replay, sources, event->shape.peer);
        } else if (event->shape.flags & TRACE_DEFINES) {
            sources = define(calls, event);
        } else if (operation != TRACE_POLLS) {
            struct half *half = call->halves[i] = half_of(calls, event, call);
            sources =
                half && !half->peers && (event->shape.flags & TRACE_BEGINS) ? &half->peers : NULL;
            if (half && traced_call_ends(call, i) && half->event.shape.operation != TRACE_SEND) {
                received = half;
                receives++;
            }
        }
    }
    if (receives == 1)
        received->ends_alone = true;
}

static struct lane_stream *earliest_stream(struct rank_calls *calls)
{
    struct lane_stream *earliest = NULL;
    int64_t earliest_ns = NEVER_NS;
    for (size_t s = 0; s < calls->rank->stream_count; s++) {
        struct lane_stream *stream = &calls->streams[s];
        const struct trace_event *event = stream_cursor_peek(&stream->cursor);
        if (event && (int64_t)event->start_ns + stream->shift_ns < earliest_ns) {
            earliest = stream;
            earliest_ns = (int64_t)event->start_ns + stream->shift_ns;
        }
    }
    return earliest;
}

static bool stands_alone(const struct trace_event *event)
{
    return event->shape.operation == TRACE_GAP || event->shape.operation == TRACE_POLLS;
}

/* Into calls->events. Returns how many, or 0 without memory. */
static uint32_t read_events(struct rank_calls *calls, struct stream_cursor *cursor)
{
    uint32_t count = 0;
    for (const struct trace_event *event;
         (event = stream_cursor_peek(cursor)) &&
         (count == 0 || (event->shape.flags & TRACE_SAME_CALL && count < MOST_CALL_EVENTS &&
                         !stands_alone(event) && !stands_alone(calls->events)));
         stream_cursor_advance(cursor)) {
        if (count == calls->room &&
            !replay_holds(calls->replay, ARRAY_RESERVE(calls->events, calls->room, 1)))
            return 0;
        calls->room += count == calls->room;
        calls->events[count++] = *event;
    }
    return count;
}

static bool read_call(struct rank_calls *calls)
{
    struct lane_stream *stream = calls->replay->failed ? NULL : earliest_stream(calls);
    const uint64_t before_ns = stream ? stream->cursor.end_ns : 0;
    uint32_t count = stream ? read_events(calls, &stream->cursor) : 0;
    while (count == 1 && stream_cursor_resume(&stream->cursor, calls->events)) {
        const uint64_t began_ns = calls->events->start_ns;
        count = read_events(calls, &stream->cursor);
        calls->events->start_ns = began_ns;
    }
    if (count == 0)
        return false;
    struct traced_call *call =
        replay_check(calls->replay,
                     malloc(sizeof *call + count * (sizeof *call->events + sizeof(struct half *))));
    if (!call)
        return false;
    const struct trace_event *first = calls->events;
    const uint64_t start_ns = min_u64(max_u64(first->start_ns, before_ns), first->end_ns);
    const uint64_t lasted_ns = saturating_between(stream->stopped_ns, first->end_ns - start_ns);
    stream->stopped_ns = trace_is_suspension(&first->shape) ? first->sent_bytes : 0;
    const bool is_mpi_time = first->shape.operation != TRACE_GAP &&
                             function_class(first->shape.function) != CLASS_LIFECYCLE;
    *call = (struct traced_call){.lane = stream->lane,
                                 .start_ns = (int64_t)start_ns + stream->shift_ns,
                                 .end_ns = (int64_t)first->end_ns + stream->shift_ns,
                                 .mpi_ns = (int64_t)(first->shape.operation == TRACE_POLLS
                                                         ? min_u64(first->mpi_ns, lasted_ns)
                                                     : is_mpi_time ? lasted_ns
                                                                   : 0),
                                 .count = count,
                                 .is_last = !stream_cursor_peek(&stream->cursor),
                                 .halves = (struct half **)(call->events + count)};
    for (uint32_t i = 0; i < count; i++)
        call->events[i] = (struct replayed_event){calls->events[i], 0};
    join_halves(calls, call);
    *(calls->first ? &calls->last->next : &calls->first) = call;
    calls->last = call;
    return true;
}

struct traced_call *rank_calls_next(struct rank_calls *calls)
{
    if (!calls->first && !read_call(calls))
        return NULL;
    struct traced_call *call = calls->first;
    for (uint32_t i = 0; !calls->is_survey && i < call->count; i++) {
        const struct half *half = call->halves[i];
        while (half && !half->is_told && calls->position - half->position <= calls->rank->reach &&
               read_call(calls))
            continue;
    }
    calls->first = call->next;
    call->next = NULL;
    return call;
}
