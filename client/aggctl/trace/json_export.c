/* json_export.c - a rank is a process, a call a complete event, and a message a flow. An event
 * takes some 200 bytes, so they are put together without printf, from texts that are quoted once.
 */
#include "client/aggctl/trace/json_export.h"

#include "client/aggctl/trace/replayed/call_facts.h"
#include "client/aggctl/views/output_file.h"
#include "common/array.h"
#include "common/key_index.h"
#include "common/saturating.h"
#include "common/units.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define FILE_START "{\"otherData\":{\"creator\":\"mpiwatch "

enum { BUFFER_BYTES = 1 << 18, MOST_DIGITS = 20, ARROW_ROOM_NS = 2 };

/* Pieces of JSON, by a key. */
struct fragments {
    struct key_index index;
    struct fragment {
        char *text;
        size_t size;
    } * rows;
};

struct printer {
    struct traced_run *run;
    FILE *out;
    int cause; /* an errno, once something has failed */
    struct fragments names, communicators;
    size_t used;
    char buffer[BUFFER_BYTES];
};

static void flush(struct printer *printer)
{
    if (!printer->cause && fwrite(printer->buffer, 1, printer->used, printer->out) != printer->used)
        printer->cause = errno;
    printer->used = 0;
}

/* No text is nearly as long as the buffer. */
static inline void put(struct printer *printer, const char *text, size_t size)
{
    if (printer->used + size > BUFFER_BYTES)
        flush(printer);
    memcpy(printer->buffer + printer->used, text, size);
    printer->used += size;
}

#define PUT(printer, literal) put(printer, literal, sizeof(literal) - 1)

static inline void put_number(struct printer *printer, uint64_t number)
{
    char digits[2 * MOST_DIGITS], *first = digits + MOST_DIGITS;
    do
        *--first = (char)('0' + number % 10);
    while (number /= 10);
    put(printer, first, MOST_DIGITS); /* a fixed size is copied faster */
    printer->used -= (size_t)(first - digits);
}

static inline void put_microseconds(struct printer *printer, uint64_t ns)
{
    const unsigned rest = (unsigned)(ns % NS_PER_US);
    put_number(printer, ns / NS_PER_US);
    put(printer,
        (char[]){'.', (char)('0' + rest / 100), (char)('0' + rest / 10 % 10),
                 (char)('0' + rest % 10)},
        4);
}

/* Takes the value. NULL if out of memory. */
static char *dumped(json_t *value)
{
    char *text = value ? json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY) : NULL;
    json_decref(value);
    return text;
}

/* One without a text is new. NULL if out of memory. */
static struct fragment *fragment_of(struct fragments *fragments, uint64_t key)
{
    const uint32_t known = fragments->index.count;
    const uint32_t number = ARRAY_RESERVE(fragments->rows, known, 1)
                                ? key_index_of(&fragments->index, key, 0)
                                : KEY_INDEX_FAILED;
    if (number == known)
        fragments->rows[number] = (struct fragment){0};
    return number == KEY_INDEX_FAILED ? NULL : &fragments->rows[number];
}

static void clear_fragments(struct fragments *fragments)
{
    for (uint32_t i = 0; i < fragments->index.count; i++)
        free(fragments->rows[i].text);
    free(fragments->rows);
    key_index_clear(&fragments->index);
}

static void put_fragment(struct printer *printer, struct fragment *fragment)
{
    if (!fragment || !fragment->text) {
        printer->cause = ENOMEM;
        return;
    }
    if (!fragment->size)
        fragment->size = strlen(fragment->text);
    put(printer, fragment->text, fragment->size);
}

/* Opens the event and its `args`, and leaves both open. */
static void put_name(struct printer *printer, const struct trace_shape *shape)
{
    const struct call_name *name = call_names_of(printer->run->names, shape);
    struct fragment *fragment = name ? fragment_of(&printer->names, name->number) : NULL;
    if (fragment && !fragment->text) {
        fragment->text =
            dumped(json_pack("{ss ss ss s{ss? ss*}}", "ph", "X", "cat",
                             shape->operation == TRACE_GAP ? "gap" : "mpi", "name", name->title,
                             "args", "site", name->place, "caller", name->caller));
        if (fragment->text)
            fragment->size = strlen(fragment->text) - strlen("}}");
    }
    put_fragment(printer, fragment);
}

static void put_communicator(struct printer *printer, uint64_t id)
{
    struct fragment *fragment = fragment_of(&printer->communicators, id);
    if (fragment && !fragment->text)
        fragment->text = dumped(json_string(call_names_communicator(printer->run->names, id).text));
    put_fragment(printer, fragment);
}

/* Viewers want the ids of threads to differ from one process to the next. */
static uint64_t thread_id(const struct printer *printer, uint32_t rank, uint32_t thread)
{
    return (uint64_t)thread * printer->run->source->world_size + rank;
}

static void put_place(struct printer *printer, uint32_t rank, uint32_t thread, uint64_t ns)
{
    PUT(printer, ",\"pid\":");
    put_number(printer, rank);
    PUT(printer, ",\"tid\":");
    put_number(printer, thread_id(printer, rank, thread));
    PUT(printer, ",\"ts\":");
    put_microseconds(printer, ns);
}

static void put_operation(struct printer *printer, const struct trace_event *event)
{
    const struct trace_shape *shape = &event->shape;
    const char *name = event_operation_name(event);
    PUT(printer, "\"op\":\"");
    put(printer, name, strlen(name));
    PUT(printer, "\",\"bytes\":");
    put_number(printer, event_bytes(event));
    if (shape->peer >= 0) {
        if (shape->operation == TRACE_COLLECTIVE)
            PUT(printer, ",\"root\":");
        else
            PUT(printer, ",\"peer\":");
        put_number(printer, (uint32_t)shape->peer);
    }
    if (event_has_tag(event) && shape->tag >= 0) {
        PUT(printer, ",\"tag\":");
        put_number(printer, (uint32_t)shape->tag);
    }
    if (shape->communicator) {
        PUT(printer, ",\"comm\":");
        put_communicator(printer, shape->communicator);
    }
    if (shape->flags & TRACE_CANCELLED)
        PUT(printer, ",\"cancelled\":true");
}

static void put_operations(struct printer *printer, const struct replayed_call *call)
{
    if (call->event_count == 1) {
        if (event_operation_name(call_event(call))) {
            PUT(printer, ",");
            put_operation(printer, call_event(call));
        }
        return;
    }
    PUT(printer, ",\"ops\":[");
    for (size_t i = 0, printed = 0; i < call->event_count; i++) {
        if (!event_operation_name(&call->events[i].event))
            continue;
        if (printed++)
            PUT(printer, ",");
        PUT(printer, "{");
        put_operation(printer, &call->events[i].event);
        PUT(printer, "}");
    }
    PUT(printer, "]");
}

static void put_outcome(struct printer *printer, const struct replayed_call *call)
{
    const struct trace_event *event = call_event(call);
    if (call->wait_ns) {
        PUT(printer, ",\"wait_us\":");
        put_microseconds(printer, call->wait_ns);
    }
    if (call->wait_ns && call->cause >= 0) {
        PUT(printer, ",\"cause\":");
        put_number(printer, (uint32_t)call->cause);
    }
    if (call->unclassified_ns) {
        PUT(printer, ",\"unclassified_us\":");
        put_microseconds(printer, call->unclassified_ns);
    }
    if (event->shape.operation == TRACE_POLLS) {
        PUT(printer, ",\"polls\":");
        put_number(printer, event->number);
        PUT(printer, ",\"mpi_us\":");
        put_microseconds(printer, event->mpi_ns);
    }
    if (event->shape.operation == TRACE_GAP && event->number) {
        PUT(printer, ",\"lost_events\":");
        put_number(printer, event->number);
    }
    if (event->shape.flags & TRACE_FAILED)
        PUT(printer, ",\"failed\":true");
    if (call_is_unfinished(call))
        PUT(printer, ",\"unfinished\":true");
}

static int check(const struct printer *printer, struct error *err)
{
    return printer->cause ? error_set(err, "%s", strerror(printer->cause)) : 0;
}

static int print_call(void *context, const struct replayed_call *call, struct error *err)
{
    struct printer *printer = context;
    const struct trace_event *event = call_event(call);
    PUT(printer, ",\n");
    put_name(printer, &event->shape);
    put_operations(printer, call);
    put_outcome(printer, call);
    PUT(printer, "}");
    /* An untimed poll that succeeds has no length, but must have room for an arrow's end. */
    const uint64_t start_ns = event->start_ns == event->end_ns && event->shape.flags & TRACE_ENDS
                                  ? saturating_between(ARROW_ROOM_NS, event->end_ns)
                                  : event->start_ns;
    put_place(printer, call->rank, call->thread, start_ns);
    PUT(printer, ",\"dur\":");
    put_microseconds(printer, event->end_ns - start_ns);
    PUT(printer, "}");
    return check(printer, err);
}

/* A flow's ends belong to the calls that enclose them, so each is put just inside its call. */
static int print_message(void *context, const struct replayed_message *message, struct error *err)
{
    struct printer *printer = context;
    const uint64_t inset_ns = message->received.ns > message->sent.ns + 2;
    PUT(printer, ",\n{\"ph\":\"s\",\"cat\":\"mpi\",\"name\":\"message\",\"id\":");
    put_number(printer, message->match);
    put_place(printer, message->sent.rank, message->sent.thread, message->sent.ns + inset_ns);
    PUT(printer, "},\n{\"ph\":\"f\",\"bp\":\"e\",\"cat\":\"mpi\",\"name\":\"message\",\"id\":");
    put_number(printer, message->match);
    put_place(printer, message->received.rank, message->received.thread,
              message->received.ns - inset_ns);
    PUT(printer, "}");
    return check(printer, err);
}

/* Takes the value. */
static void put_value(struct printer *printer, const char *before, json_t *value)
{
    struct fragment fragment = {.text = dumped(value)};
    put(printer, before, strlen(before));
    put_fragment(printer, &fragment);
    free(fragment.text);
}

/* Takes the value. */
static json_t *metadata(const struct printer *printer, const struct trace_lane *lane,
                        const char *name, const char *key, json_t *value)
{
    return json_pack("{ss ss sI sI s{so}}", "ph", "M", "name", name, "pid", (json_int_t)lane->rank,
                     "tid", (json_int_t)thread_id(printer, lane->rank, lane->thread), "args", key,
                     value);
}

static void print_start(struct printer *printer)
{
    const struct traced_run *run = printer->run;
    put_value(printer, FILE_START MPIWATCH_VERSION "\",\"run\":", json_string(run->title));
    PUT(printer, "},\"displayTimeUnit\":\"ns\",\"traceEvents\":[");
    const char *joint = "\n";
    for (const struct trace_lane *lane = run->lanes; lane < run->lanes + run->lane_count; lane++) {
        if (!lane->node)
            continue;
        put_value(printer, joint,
                  metadata(printer, lane, "thread_name", "name",
                           lane->thread ? json_sprintf("thread %u", lane->thread)
                                        : json_string("main thread")));
        joint = ",\n";
        if (lane > run->lanes && lane[-1].rank == lane->rank && lane[-1].node)
            continue;
        put_value(printer, joint,
                  metadata(printer, lane, "process_name", "name",
                           json_sprintf("rank %u on %s", lane->rank, lane->node)));
        put_value(
            printer, joint,
            metadata(printer, lane, "process_sort_index", "sort_index", json_integer(lane->rank)));
    }
}

struct request {
    struct traced_run *run;
    struct error *err; /* of the replay, which knows more than errno */
};

static int print_trace(FILE *out, const void *context)
{
    const struct request *request = context;
    struct printer *printer = calloc(1, sizeof *printer);
    if (!printer)
        return -1;
    printer->run = request->run;
    printer->out = out;
    print_start(printer);
    const struct replay_visitor visitor = {
        .call = print_call, .message = print_message, .context = printer};
    const int result = traced_run_replay(request->run, &visitor, request->err);
    if (result == 0) {
        PUT(printer, "\n]}\n");
        flush(printer);
    }
    const int cause = printer->cause;
    clear_fragments(&printer->names);
    clear_fragments(&printer->communicators);
    free(printer);
    errno = cause;
    return cause ? -1 : result;
}

static bool holds_export(const char *path)
{
    return output_file_starts_with(path, FILE_START);
}

static const struct output_kind export = {"an earlier export", "run.json", holds_export};

int json_export_check(const char *path, struct error *err)
{
    return output_file_check(path, &export, err);
}

int json_export(const char *path, struct traced_run *run, struct error *err)
{
    struct error cause = {""};
    if (output_file_write(path, &export, print_trace, &(struct request){run, &cause}, err) == 0)
        return 0;
    return *cause.text ? error_set(err, "cannot write %s: %s", path, cause.text) : -1;
}
