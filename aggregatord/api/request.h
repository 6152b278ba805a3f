/* request.h - the requests of docs/reference/api.md, apart from how they arrive. */
#pragma once

#include "aggregatord/api/caller.h"
#include "aggregatord/ingest/agents.h"
#include "aggregatord/store/retention/limits.h"
#include "aggregatord/store/runs/load.h"

#include <jansson.h>

enum http_method { METHOD_GET, METHOD_POST, METHOD_DELETE, METHOD_OTHER };

enum http_status {
    STATUS_OK = 200,
    STATUS_BAD_REQUEST = 400,
    STATUS_UNAUTHORIZED = 401,
    STATUS_FORBIDDEN = 403,
    STATUS_NOT_FOUND = 404,
    STATUS_BAD_METHOD = 405,
    STATUS_CONFLICT = 409,
    STATUS_TOO_LARGE = 413,
    STATUS_FAILED = 500,
    STATUS_UNAVAILABLE = 503,
};

struct tokens;
struct window_orders;

struct api_context {
    struct reader reader;
    const char *path;      /* of the database or the folder */
    uint64_t folder_bytes; /* 0 for a database */
    json_t *notes;         /* to add to every report; may be NULL */
    /* Only the daemon sets these. */
    struct agents *agents;
    struct store_limits limits;
    struct error store_failure; /* empty while the database can be written */
    struct trace_usage trace_usage;
    struct window_orders *orders;
    struct tokens *tokens;
    struct caller caller;
};

struct api_reply {
    enum http_status status;
    json_t *document;     /* a new reference; NULL for a refusal; a string for /metrics */
    bool is_binary;       /* the document is a string of any bytes */
    struct error refusal; /* valid UTF-8 */
};

#define reply_refuse(reply, code, ...) \
    ((reply)->status = (code), error_describe(&(reply)->refusal, __VA_ARGS__))

/* `target` is a path with its query, such as "/v1/query?job=1234". */
void request_answer(const struct api_context *api, enum http_method method, const char *target,
                    struct api_reply *reply);

/* Whether the answer leaves out the runs whose summaries are still due. */
bool request_needs_summaries(const char *target);
