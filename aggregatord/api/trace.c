/* trace.c - /v1/trace tells which files a run's trace is in, or orders a window.
 * /v1/trace/file gives a piece of a file. */
#include "aggregatord/api/routes.h"

#include "aggregatord/ingest/window_orders.h"
#include "aggregatord/store/traces/stored_trace.h"
#include "aggregatord/store/traces/trace_scan.h"
#include "common/saturating.h"
#include "proto/ids.h"
#include "proto/trace_file.h"
#include "proto/trace_order.h"

#include <errno.h>
#include <unistd.h>

enum { PIECE_BYTES = 4 * 1024 * 1024 };

struct traced_run {
    int64_t id;
    const char *job;
    uint64_t number;
    uint32_t uid;
    int64_t world_size;
    bool is_closed;
};

/* The job is named by its own id, as /v1/query and /v1/jobs give it. */
static bool find_run(const struct api_context *api, struct parameters *parameters,
                     struct traced_run *run, struct api_reply *reply)
{
    const struct viewer viewer = api->caller.viewer;
    *run = (struct traced_run){.job = parameters_text(parameters, "job")};
    if (parameters_count(parameters, "run", &run->number, &reply->refusal) != 0) {
        reply->status = STATUS_BAD_REQUEST;
        return false;
    }
    if (!run->job || run->number == 0) {
        reply_refuse(reply, STATUS_BAD_REQUEST,
                     "give the job and the run, as /v1/query names them");
        return false;
    }
    sqlite3_stmt *row = database_query(api->reader.database,
                                       "SELECT id, uid, world_size, closed FROM runs WHERE job = ?1"
                                       " AND iif(?3, uid = ?4 AND own_run = ?2, run = ?2)",
                                       VALUES(TEXT(run->job), INTEGER(run->number),
                                              INTEGER(viewer.confined), INTEGER(viewer.uid)));
    if (!database_next(api->reader.database, row)) {
        reply_refuse(reply, STATUS_NOT_FOUND,
                     "there is no run %" PRIu64 " of job '%.200s'; 'aggctl jobs' lists them",
                     run->number, run->job);
        return false;
    }
    run->id = sqlite3_column_int64(row, 0);
    run->uid = (uint32_t)sqlite3_column_int64(row, 1);
    run->world_size = sqlite3_column_int64(row, 2);
    run->is_closed = sqlite3_column_int(row, 3);
    return true;
}

static json_t *id_to_json(uint64_t id)
{
    return json_sprintf("%016" PRIx64, id);
}

struct listed_parts {
    const struct database *database;
    bool is_closed;
    json_t *rows;
};

static int list_part(void *context, const struct trace_part *part, struct error *err)
{
    const struct listed_parts *listed = context;
    json_t *ranks = json_array();
    int result = 0;
    for (size_t i = 0; i < part->rank_count; i++)
        result |= json_array_append_new(ranks, json_integer(part->ranks[i]));
    const uint64_t bytes =
        listed->is_closed ? 0 : stored_trace_part_bytes(listed->database, part->id);
    result |= json_array_append_new(listed->rows,
                                    json_pack("{so ss sb sI so}", "id", id_to_json(part->id),
                                              "node", part->node, "running", part->is_growing,
                                              "bytes", (json_int_t)bytes, "ranks", ranks));
    return result == 0 ? 0 : error_set(err, "out of memory");
}

static json_t *describe_run(const struct api_context *api, const struct traced_run *run)
{
    struct database *database = api->reader.database;
    const uint64_t bytes = stored_trace_bytes(database, run->id);
    struct listed_parts listed = {database, run->is_closed, json_array()};
    if (stored_trace_parts(database, run->id, list_part, &listed, &(struct error){0}) != 0) {
        json_decref(listed.rows);
        return NULL;
    }
    return json_pack("{ss sI sI sI sI sb so s{} s{}}", "job", run->job, "run",
                     (json_int_t)run->number, "uid", (json_int_t)run->uid, "world_size",
                     (json_int_t)run->world_size, "bytes", (json_int_t)bytes, "thinned",
                     run->is_closed, "parts", listed.rows, "modules", "communicators");
}

static int add_names(json_t *document, const Wire__Detail *detail)
{
    const Wire__Modules *modules = detail->modules;
    const Wire__Communicators *communicators = detail->communicators;
    char key[sizeof "0123456789abcdef"];
    int result = 0;
    for (size_t i = 0; modules && i < modules->n_path; i++) {
        snprintf(key, sizeof key, "%08x", id_of_module(modules->path[i], modules->build_id[i]));
        result |= json_object_set_new(
            json_object_get(document, "modules"), key,
            json_pack("{ss ss}", "module", modules->path[i], "build_id", modules->build_id[i]));
    }
    for (size_t i = 0; communicators && i < communicators->n_id; i++) {
        json_t *known = json_object_get(document, "communicators");
        snprintf(key, sizeof key, "%016" PRIx64, communicators->id[i]);
        if (communicators->id[i] && (*communicators->name[i] || !json_object_get(known, key)))
            result |= json_object_set_new(known, key,
                                          json_pack("{ss sI}", "name", communicators->name[i],
                                                    "size", (json_int_t)communicators->size[i]));
    }
    return result;
}

/* A stored detail has been checked. If one fails to decode now, only its names are missing. */
static int add_all_names(const struct reader *reader, int64_t run_id, json_t *document)
{
    sqlite3_stmt *rows = database_query(
        reader->database, "SELECT frame FROM parts JOIN details ON part_id = id WHERE run_id = ?1",
        VALUES(INTEGER(run_id)));
    while (database_next(reader->database, rows)) {
        const uint8_t *bytes = sqlite3_column_blob(rows, 0);
        struct frame frame;
        struct error ignored;
        const Wire__Record *record = frame_parse(bytes, (size_t)sqlite3_column_bytes(rows, 0),
                                                 &frame, &ignored) == FRAME_WHOLE
                                         ? codec_decode_record(reader->codec, &frame, &ignored)
                                         : NULL;
        if (record && record->detail && add_names(document, record->detail) != 0)
            return -1;
    }
    return 0;
}

void answer_trace(const struct api_context *api, struct parameters *parameters,
                  struct api_reply *reply)
{
    struct traced_run run;
    if (!find_run(api, parameters, &run, reply))
        return;
    json_t *document = describe_run(api, &run);
    if (json_integer_value(json_object_get(document, "bytes")) == 0 ||
        add_all_names(&api->reader, run.id, document) == 0)
        reply->document = document;
    else
        json_decref(document);
}

static int add_if_running(void *order, const struct trace_part *part, struct error *err)
{
    return part->is_growing ? window_order_add(order, part->node, part->id, err) : 0;
}

/* The answer has the files' sizes from before the order, which is where the window's blocks begin.
 */
static void order_window(const struct api_context *api, const struct traced_run *run,
                         struct window_order *order, struct api_reply *reply)
{
    if (stored_trace_parts(api->reader.database, run->id, add_if_running, order, &reply->refusal) !=
        0)
        reply->status = STATUS_FAILED;
    else if (order->count == 0)
        reply_refuse(reply, STATUS_CONFLICT, "run %" PRIu64 " of job %.200s is not running",
                     run->number, run->job);
    else if ((reply->document = describe_run(api, run)) &&
             window_orders_post(api->orders, order, &reply->refusal) != 0)
        reply->status = STATUS_UNAVAILABLE;
}

void answer_trace_order(const struct api_context *api, struct parameters *parameters,
                        struct api_reply *reply)
{
    struct window_order order = {0};
    struct traced_run run;
    if (!api->caller.is_user || !api->orders)
        reply_refuse(
            reply, STATUS_FORBIDDEN,
            "this token may only read; a window is for the job's owner or an administrator");
    else if (parameters_duration(parameters, "for", &order.duration_ns, &reply->refusal) != 0 ||
             trace_order_check_duration(order.duration_ns, &reply->refusal) != 0)
        reply->status = STATUS_BAD_REQUEST;
    else if (find_run(api, parameters, &run, reply))
        order_window(api, &run, &order, reply);
    window_order_clear(&order);
}

static void send_piece(const char *folder, uint64_t part, uint64_t offset, struct api_reply *reply)
{
    uint64_t file_bytes;
    const int fd = trace_scan_open(folder, part, &file_bytes, &reply->refusal);
    const bool failed = fd < 0 && errno != ENOENT;
    size_t size = min_u64(saturating_between(offset, file_bytes), PIECE_BYTES);
    uint8_t *bytes = malloc(size + 1);
    if (failed || (bytes && results_file_read(fd, bytes, &size, offset, &reply->refusal) != 0))
        reply->status = STATUS_FAILED;
    else if (bytes)
        reply->document = json_stringn_nocheck((const char *)bytes, size);
    reply->is_binary = true;
    free(bytes);
    if (fd >= 0)
        close(fd);
}

void answer_trace_file(const struct api_context *api, struct parameters *parameters,
                       struct api_reply *reply)
{
    struct database *database = api->reader.database;
    const struct viewer viewer = api->caller.viewer;
    uint64_t part = 0, offset = 0;
    if (parameters_id(parameters, "part", &part, &reply->refusal) != 0 ||
        parameters_count(parameters, "offset", &offset, &reply->refusal) != 0)
        reply->status = STATUS_BAD_REQUEST;
    else if (!part)
        reply_refuse(reply, STATUS_BAD_REQUEST, "give the part, as /v1/trace names it");
    else if (!database_integer(database,
                               "SELECT 1 FROM parts JOIN runs ON runs.id = run_id"
                               " WHERE wire_id = ?1 AND NOT closed AND (NOT ?2 OR uid = ?3)",
                               VALUES(INTEGER(part), INTEGER(viewer.confined), INTEGER(viewer.uid)),
                               false))
        reply_refuse(reply, STATUS_NOT_FOUND,
                     "there is no trace of part %016" PRIx64 "; it may have expired", part);
    else
        send_piece(database_traces(database)->folder, part, offset, reply);
}
