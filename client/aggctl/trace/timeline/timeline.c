#include "client/aggctl/trace/timeline/timeline.h"

#include "client/aggctl/text/field.h"
#include "client/aggctl/trace/replayed/call_facts.h"
#include "client/aggctl/trace/replayed/traced_run.h"
#include "client/aggctl/trace/timeline/packing.h"
#include "common/key_index.h"
#include "proto/function.h"

#include <string.h>

enum {
    MOST_CALLS = 1 << 20, /* at about 6 bytes each */
    MOST_SUMS = 1 << 16,  /* of all rows, for what is outside the stretch */
    LEAST_ROW_SUMS = 8,
    MOST_ROW_SUMS = 4096,
};

struct gathering {
    struct traced_run *run;
    bool *is_chosen;        /* by rank */
    struct excerpt excerpt; /* a row for each lane */
    struct key_index kind_index;
    json_t *kinds;
    uint64_t calls, messages;
};

/* `rows` are those of the view `ranks`, or NULL for all. */
static bool choose_ranks(struct gathering *gathering, const json_t *rows)
{
    const uint32_t world_size = gathering->run->source->world_size;
    gathering->is_chosen = calloc(world_size, sizeof *gathering->is_chosen);
    if (!gathering->is_chosen)
        return false;
    memset(gathering->is_chosen, !rows, world_size);
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (field_count(json_array_get(rows, i), "rank") < world_size)
            gathering->is_chosen[field_count(json_array_get(rows, i), "rank")] = true;
    return true;
}

/* A run's middle is typical of it, but what went wrong is at its end. */
static int begin(void *context, uint64_t span_ns, uint64_t origin_unix_ns, struct error *err)
{
    (void)origin_unix_ns, (void)err;
    struct gathering *gathering = context;
    const json_t *report = gathering->run->report;
    size_t rows = 0;
    for (size_t i = 0; i < gathering->run->lane_count; i++)
        rows +=
            gathering->run->lanes[i].node && gathering->is_chosen[gathering->run->lanes[i].rank];
    size_t sums = MOST_ROW_SUMS;
    while (sums > LEAST_ROW_SUMS && sums * rows > MOST_SUMS)
        sums /= 2;
    gathering->excerpt.interval_ns = span_ns / sums + 1;
    gathering->excerpt.focus_ns =
        strcmp(field_text(report, "state"), "finished") == 0 ? span_ns / 2 : span_ns;
    return 0;
}

/* ENTRY_SUM if out of memory. */
static uint32_t kind_of(struct gathering *gathering, const struct trace_event *event)
{
    const struct trace_shape *shape = &event->shape;
    const struct call_name *name = call_names_of(gathering->run->names, shape);
    if (!name)
        return ENTRY_SUM;
    const uint32_t members = shape->operation == TRACE_COLLECTIVE ? shape->members : 0;
    const uint64_t flags = shape->flags & (TRACE_CANCELLED | TRACE_FAILED | TRACE_UNFINISHED);
    const uint32_t known = gathering->kind_index.count;
    const uint32_t number =
        key_index_of(&gathering->kind_index, (uint64_t)members << 32 | name->number,
                     flags << 8 | shape->operation);
    if (number != known)
        return number == KEY_INDEX_FAILED ? ENTRY_SUM : number + 1;
    json_t *kind = json_pack("{ss ss* ss* ss* sI ss*}", "title", name->title, "place", name->place,
                             "caller", name->caller, "operation",
                             shape->operation == TRACE_GAP     ? "gap"
                             : shape->operation == TRACE_POLLS ? "polls"
                                                               : event_operation_name(event),
                             "members", (json_int_t)members, "outcome",
                             flags & TRACE_UNFINISHED ? "has not returned"
                             : flags & TRACE_FAILED   ? "failed"
                             : flags                  ? "cancelled"
                                                      : NULL);
    return json_array_append_new(gathering->kinds, kind) == 0 ? number + 1 : ENTRY_SUM;
}

/* The page relies on entries that do not overlap, and on parts that fit in them. */
static void set_times(struct excerpt_entry *entry, const struct replayed_call *call,
                      uint64_t earliest_ns)
{
    const struct trace_event *event = call_event(call);
    entry->start_ns = event->start_ns > earliest_ns ? event->start_ns : earliest_ns;
    entry->end_ns = event->end_ns > entry->start_ns ? event->end_ns : entry->start_ns;
    const bool is_gap = event->shape.operation == TRACE_GAP;
    const uint64_t wanted_ns[ENTRY_PART_COUNT] = {
        [ENTRY_WAIT] = call->wait_ns,
        [ENTRY_TRANSFER] = call->transfer_ns,
        [ENTRY_FILE] = call->file_ns,
        [ENTRY_UNCLASSIFIED] = call->unclassified_ns,
        [ENTRY_LIFECYCLE] =
            !is_gap && function_class(event->shape.function) == CLASS_LIFECYCLE ? UINT64_MAX : 0,
        [ENTRY_GAP] = is_gap ? UINT64_MAX : 0,
    };
    uint64_t left_ns = entry->end_ns - entry->start_ns;
    for (size_t part = 0; part < ENTRY_PART_COUNT; part++) {
        entry->parts_ns[part] = wanted_ns[part] < left_ns ? wanted_ns[part] : left_ns;
        left_ns -= entry->parts_ns[part];
    }
}

static int take_call(void *context, const struct replayed_call *call, struct error *err)
{
    struct gathering *gathering = context;
    if (!gathering->is_chosen[call->rank])
        return 0;
    const struct trace_event *event = call_event(call);
    const bool is_counted =
        event->shape.operation == TRACE_GAP || event->shape.operation == TRACE_POLLS;
    const bool is_single = call->event_count == 1 && event_operation_name(event);
    struct excerpt_entry entry = {
        .kind = kind_of(gathering, event),
        .count = is_counted ? event->number : (uint32_t)call->event_count,
        .peer = is_single ? event->shape.peer : TRACE_UNKNOWN,
        .tag = is_single && event_has_tag(event) ? event->shape.tag : TRACE_UNKNOWN,
        .cause = call->wait_ns ? call->cause : TRACE_UNKNOWN,
    };
    for (size_t i = 0; i < call->event_count; i++)
        entry.bytes += event_bytes(&call->events[i].event);
    const size_t lane = traced_run_lane(gathering->run, call->rank, call->thread);
    const struct excerpt_row *row = &gathering->excerpt.rows[lane];
    set_times(&entry, call, row->count ? row->entries[row->count - 1].end_ns : 0);
    gathering->calls += event->shape.operation != TRACE_GAP;
    if (entry.kind == ENTRY_SUM || excerpt_add_entry(&gathering->excerpt, lane, &entry) != 0)
        return error_set(err, "out of memory");
    return 0;
}

static int take_message(void *context, const struct replayed_message *message, struct error *err)
{
    struct gathering *gathering = context;
    const struct message_end *sent = &message->sent, *received = &message->received;
    if (!gathering->is_chosen[sent->rank] || !gathering->is_chosen[received->rank])
        return 0;
    gathering->messages++;
    const struct excerpt_message kept = {
        sent->ns,
        received->ns,
        message->bytes,
        (uint32_t)traced_run_lane(gathering->run, sent->rank, sent->thread),
        (uint32_t)traced_run_lane(gathering->run, received->rank, received->thread),
        message->tag};
    return excerpt_add_message(&gathering->excerpt, &kept) == 0 ? 0
                                                                : error_set(err, "out of memory");
}

/* Rows without entries are left out, and the messages follow. NULL if out of memory. */
static json_t *list_rows(struct gathering *gathering)
{
    struct excerpt *excerpt = &gathering->excerpt;
    uint32_t *places = calloc(excerpt->row_count, sizeof *places), kept = 0;
    json_t *rows = json_array();
    int result = places ? 0 : -1;
    for (size_t i = 0; places && i < excerpt->row_count; i++) {
        const struct trace_lane *lane = &gathering->run->lanes[i];
        const struct excerpt_row row = excerpt->rows[i];
        excerpt->rows[i] = (struct excerpt_row){0};
        places[i] = row.count ? kept : UINT32_MAX;
        if (!row.count)
            continue;
        excerpt->rows[kept++] = row;
        result |= json_array_append_new(rows, json_pack("[IIsI]", (json_int_t)lane->rank,
                                                        (json_int_t)lane->thread, lane->node,
                                                        (json_int_t)row.count));
    }
    const size_t count = places ? excerpt->message_count : 0;
    excerpt->message_count = 0;
    for (size_t i = 0; i < count; i++) {
        struct excerpt_message message = excerpt->messages[i];
        message.sender = places[message.sender];
        message.receiver = places[message.receiver];
        if (message.sender < kept && message.receiver < kept)
            excerpt->messages[excerpt->message_count++] = message;
    }
    free(places);
    if (result == 0)
        return rows;
    json_decref(rows);
    return NULL;
}

static json_t *timeline_of(struct gathering *gathering)
{
    struct excerpt *excerpt = &gathering->excerpt;
    excerpt_finish(excerpt);
    json_t *rows = list_rows(gathering);
    json_t *packed = rows ? excerpt_packed(excerpt) : NULL;
    json_t *stretch = excerpt->has_shrunk ? json_pack("[II]", (json_int_t)excerpt->from_ns,
                                                      (json_int_t)excerpt->until_ns)
                                          : json_null();
    return json_pack("{so sO sI sI sI so so}", "rows", rows, "kinds", gathering->kinds, "calls",
                     (json_int_t)gathering->calls, "messages", (json_int_t)gathering->messages,
                     "arrows", (json_int_t)excerpt->message_count, "stretch_ns", stretch, "packed",
                     packed);
}

static int add_timeline(struct traced_run *run, const json_t *ranks, struct error *err)
{
    struct gathering gathering = {
        .run = run,
        .excerpt = {.rows = calloc(run->lane_count, sizeof(struct excerpt_row)),
                    .row_count = run->lane_count,
                    .most_calls = MOST_CALLS},
        .kinds = json_pack("[{ss}]", "operation", "sum"),
    };
    const struct replay_visitor visitor = {begin, take_call, take_message, &gathering};
    int result = gathering.excerpt.rows && gathering.kinds && choose_ranks(&gathering, ranks)
                     ? traced_run_replay(run, &visitor, err)
                     : error_set(err, "out of memory");
    if (result == 0 &&
        json_object_set_new(run->report, "trace_timeline", timeline_of(&gathering)) != 0)
        result = error_set(err, "out of memory");
    excerpt_clear(&gathering.excerpt);
    key_index_clear(&gathering.kind_index);
    json_decref(gathering.kinds);
    free(gathering.is_chosen);
    return result;
}

static int add_for_chosen(struct traced_run *run, const struct run_choice *wanted,
                          struct source *source, struct error *err)
{
    if (!wanted->ranks && !wanted->node && !wanted->program)
        return add_timeline(run, NULL, err);
    const struct shown number = field_show(run->report, "run", UNIT_NUMBER);
    struct run_choice same = *wanted;
    same.job = field_text(run->report, "job");
    same.run = number.text;
    same.estimate = true;
    json_t *chosen = run_choice_ask(&same, source, "ranks", err).document;
    const int result = chosen ? add_timeline(run, field_get(chosen, "ranks"), err) : -1;
    json_decref(chosen);
    return result;
}

int timeline_add(const struct run_choice *wanted, struct source *source, json_t *report,
                 struct error *err)
{
    if (wanted->region)
        return 0;
    struct chosen_trace trace;
    struct traced_run run = {0};
    struct error cause;
    int result = 0;
    if (chosen_trace_open(&trace, source, report, &cause) != 0) {
        /* An older aggregator has no traces, and does not know the request. */
        if (trace.about)
            json_array_append_new(
                field_get(report, "notes"),
                json_sprintf("The timeline of calls is left out: %s.", cause.text));
    } else if (trace.source) {
        result = traced_run_open(&run, &trace, report, err) == 0
                     ? add_for_chosen(&run, wanted, source, err)
                     : -1;
    }
    traced_run_close(&run);
    chosen_trace_close(&trace);
    return result;
}
