#include "client/aggctl/trace/last_calls.h"

#include "client/aggctl/text/prose.h"
#include "client/aggctl/text/table.h"
#include "client/aggctl/trace/replayed/call_facts.h"
#include "common/array.h"
#include "common/sentence.h"
#include "common/units.h"

#include <inttypes.h>
#include <string.h>

enum { OPERATIONS_KEPT = 4 };

struct kept_call {
    struct trace_event events[OPERATIONS_KEPT];
    size_t event_count; /* of the call, so it may be more */
    uint64_t bytes;
};

struct ring {
    struct kept_call *calls;
    uint64_t seen;
};

struct keeping {
    struct traced_run *run;
    const struct ranklist *ranks;
    size_t count;
    struct ring *rings; /* by lane */
};

static int keep_call(void *context, const struct replayed_call *call, struct error *err)
{
    const struct keeping *keeping = context;
    if (!ranklist_has(keeping->ranks, call->rank))
        return 0;
    struct ring *ring = &keeping->rings[traced_run_lane(keeping->run, call->rank, call->thread)];
    if (ring->seen < keeping->count && !ARRAY_RESERVE(ring->calls, ring->seen, 1))
        return error_set(err, "out of memory");
    struct kept_call *kept = &ring->calls[ring->seen++ % keeping->count];
    kept->event_count = call->event_count;
    kept->bytes = 0;
    for (size_t i = 0; i < call->event_count; i++) {
        kept->bytes += event_bytes(&call->events[i].event);
        if (i < OPERATIONS_KEPT)
            kept->events[i] = call->events[i].event;
    }
    return 0;
}

static void say_operation(struct sentence *words, const struct keeping *keeping,
                          const struct trace_event *event)
{
    const struct trace_shape *shape = &event->shape;
    const bool comes = shape->operation == TRACE_RECEIVE || shape->operation == TRACE_PROBE ||
                       shape->operation == TRACE_GET || shape->operation == TRACE_NEIGHBOUR ||
                       shape->operation == TRACE_POST || shape->operation == TRACE_EXPOSED;
    const char *joint = *words->text ? "; " : "", *way = comes ? "from" : "to";
    if (shape->operation == TRACE_POLLS)
        sentence_add(words, "%s poll%s", units_count(event->number).text, plural(event->number));
    else if (shape->operation == TRACE_GAP && event->number)
        sentence_add(words, "%s event%s", units_count(event->number).text, plural(event->number));
    else if (shape->operation == TRACE_COLLECTIVE)
        sentence_add(words, "%s%s", joint,
                     call_names_communicator(keeping->run->names, shape->communicator).text);
    if (!event_operation_name(event) || shape->peer == TRACE_UNKNOWN)
        return;
    if (shape->operation == TRACE_COLLECTIVE) {
        if (shape->peer >= 0)
            sentence_add(words, ", root %d", shape->peer);
    } else if (shape->peer >= 0) {
        sentence_add(words, "%s%s %d", joint, way, shape->peer);
    } else {
        sentence_add(words, "%s%s %s", joint, way,
                     shape->peer == TRACE_NOBODY ? "nobody"
                     : event_has_tag(event)      ? "any"
                                                 : "all");
    }
    if (event_has_tag(event) && shape->tag >= 0)
        sentence_add(words, ", tag %d", shape->tag);
}

static json_t *seconds(uint64_t ns)
{
    return json_real((double)ns / NS_PER_S);
}

static json_t *call_as_json(const struct keeping *keeping, const struct kept_call *call)
{
    const struct trace_event *event = call->events;
    const struct call_name *name = call_names_of(keeping->run->names, &event->shape);
    struct sentence with = {""};
    for (size_t i = 0; i < call->event_count && i < OPERATIONS_KEPT; i++)
        say_operation(&with, keeping, &call->events[i]);
    if (call->event_count > OPERATIONS_KEPT)
        sentence_add(&with, "; %zu more", call->event_count - OPERATIONS_KEPT);
    const uint8_t flags = event->shape.flags;
    const bool has_bytes =
        call->bytes || (event_has_tag(event) && flags & TRACE_ENDS && !(flags & TRACE_UNFINISHED));
    return !name ? NULL
                 : json_pack("{so so ss sb sb sb ss? so ss? ss? ss? so}", "start_s",
                             seconds(event->start_ns), "time_s",
                             seconds(event->end_ns - event->start_ns), "function", name->title,
                             "gap", event->shape.operation == TRACE_GAP, "returned",
                             !(flags & TRACE_UNFINISHED), "failed", (flags & TRACE_FAILED) != 0,
                             "with", *with.text ? with.text : NULL, "bytes",
                             has_bytes ? json_integer((json_int_t)call->bytes) : json_null(),
                             "place", name->place, "caller", name->caller, "file", name->file,
                             "line", name->line ? json_integer(name->line) : json_null());
}

static json_t *threads_as_json(const struct keeping *keeping)
{
    json_t *threads = json_array();
    int result = 0;
    for (size_t i = 0; i < keeping->run->lane_count; i++) {
        const struct trace_lane *lane = &keeping->run->lanes[i];
        const struct ring *ring = &keeping->rings[i];
        if (!ring->seen)
            continue;
        json_t *calls = json_array();
        for (uint64_t at = ring->seen > keeping->count ? ring->seen - keeping->count : 0;
             at < ring->seen; at++)
            result |= json_array_append_new(
                calls, call_as_json(keeping, &ring->calls[at % keeping->count]));
        result |= json_array_append_new(
            threads, json_pack("{sI sI ss so}", "rank", (json_int_t)lane->rank, "thread",
                               (json_int_t)lane->thread, "node", lane->node, "calls", calls));
    }
    if (result == 0)
        return threads;
    json_decref(threads);
    return NULL;
}

json_t *last_calls_find(struct traced_run *run, const struct ranklist *ranks, size_t count,
                        struct error *err)
{
    struct keeping keeping = {run, ranks, count, calloc(run->lane_count, sizeof *keeping.rings)};
    const struct replay_visitor visitor = {.call = keep_call, .context = &keeping};
    const bool replayed = !keeping.rings || traced_run_replay(run, &visitor, err) == 0;
    json_t *threads = keeping.rings && replayed ? threads_as_json(&keeping) : NULL;
    if (replayed && !threads)
        error_describe(err, "out of memory");
    for (size_t i = 0; keeping.rings && i < run->lane_count; i++)
        free(keeping.rings[i].calls);
    free(keeping.rings);
    return threads;
}

static const json_t *last_call_of(const json_t *thread)
{
    const json_t *calls = field_get(thread, "calls");
    return json_array_get(calls, json_array_size(calls) - 1);
}

static struct sentence ending_of(const json_t *thread)
{
    const json_t *last = last_call_of(thread);
    struct sentence ending = {""};
    sentence_add(&ending, "%s %s",
                 json_is_true(field_get(last, "gap"))        ? "before a"
                 : json_is_true(field_get(last, "returned")) ? "after"
                                                             : "in",
                 field_show(last, "function", UNIT_TEXT).text);
    if (field_get(last, "place"))
        sentence_add(&ending, " at %s", field_show(last, "place", UNIT_TEXT).text);
    return ending;
}

static int print_thread(FILE *out, const json_t *thread)
{
    const struct column *columns =
        COLUMNS(COLUMN("began", "Began (s)", UNIT_FIGURE), COLUMN("time_s", "Took", UNIT_SECONDS),
                COLUMN("call", "Call", UNIT_ID), COLUMN("with", "With", UNIT_TEXT, SHOW_IF_KNOWN),
                COLUMN("bytes", "Bytes", UNIT_BYTES, SHOW_IF_KNOWN),
                COLUMN("place", "Place", UNIT_ID, SHOW_IF_KNOWN),
                COLUMN("caller", "Caller", UNIT_TEXT, SHOW_IF_KNOWN));
    json_t *rows = json_deep_copy(field_get(thread, "calls"));
    int result = rows ? 0 : -1;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        if (field_get(row, "line")) /* the lines that it was inlined into would not fit */
            result |=
                json_object_set_new(row, "place",
                                    json_sprintf("%s:%" PRIu64, basename(field_text(row, "file")),
                                                 field_count(row, "line")));
        const char *outcome = !json_is_true(field_get(row, "returned")) ? " (still in it)"
                              : json_is_true(field_get(row, "failed"))  ? " (failed)"
                                                                        : "";
        result |= json_object_update_new(
            row, json_pack("{so so}", "began",
                           json_sprintf("%.6f", json_number_value(field_get(row, "start_s"))),
                           "call", json_sprintf("%s%s", field_text(row, "function"), outcome)));
    }
    struct prose heading = {""};
    prose_append(&heading, "Rank %" PRIu64, field_count(thread, "rank"));
    if (field_count(thread, "thread"))
        prose_append(&heading, ", thread %" PRIu64 ",", field_count(thread, "thread"));
    prose_append(&heading, " on %s was last seen %s", field_show(thread, "node", UNIT_TEXT).text,
                 ending_of(thread).text);
    fputc('\n', out);
    prose_print(out, "", heading.text);
    if (result == 0)
        table_print(out, &(struct table){.columns = columns, .rows = rows});
    json_decref(rows);
    return result;
}

struct candidate {
    size_t index;
    uint64_t earlier; /* threads that ended alike */
    uint64_t alike;
};

static int by_interest(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    if (a->earlier != b->earlier)
        return a->earlier > b->earlier ? 1 : -1;
    if (a->alike != b->alike)
        return a->alike > b->alike ? 1 : -1;
    return (a->index > b->index) - (a->index < b->index);
}

static int by_index(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return (a->index > b->index) - (a->index < b->index);
}

/* One of each way to end comes before a second of any. */
static int rank_candidates(const json_t *threads, struct candidate *candidates)
{
    const size_t count = json_array_size(threads);
    json_t *counts = json_object();
    int result = 0;
    for (size_t i = 0; i < count; i++) {
        const struct sentence ending = ending_of(json_array_get(threads, i));
        const json_int_t earlier = json_integer_value(json_object_get(counts, ending.text));
        candidates[i] = (struct candidate){.index = i, .earlier = (uint64_t)earlier};
        result |= json_object_set_new(counts, ending.text, json_integer(earlier + 1));
    }
    for (size_t i = 0; i < count; i++)
        candidates[i].alike = (uint64_t)json_integer_value(
            json_object_get(counts, ending_of(json_array_get(threads, i)).text));
    json_decref(counts);
    qsort(candidates, count, sizeof *candidates, by_interest);
    return result;
}

int last_calls_print(FILE *out, const json_t *threads, size_t most)
{
    const size_t count = json_array_size(threads), shown = count < most ? count : most;
    struct candidate *candidates = calloc(count + 1, sizeof *candidates);
    int result = candidates ? rank_candidates(threads, candidates) : -1;
    if (result == 0)
        qsort(candidates, shown, sizeof *candidates, by_index);
    for (size_t i = 0; result == 0 && i < shown; i++)
        result = print_thread(out, json_array_get(threads, candidates[i].index));
    if (shown < count)
        fprintf(out,
                "\nOf %s threads, these ended in the rarest ways. Choose others with --ranks.\n",
                units_count(count).text);
    free(candidates);
    return result;
}
