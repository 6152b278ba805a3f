#include "aggregatord/api/routes.h"

#include "common/text.h"

#include <string.h>

static const struct route {
    enum http_method method;
    const char *path;
    const char *parameters[13];
    route_handler *handler;
    bool reads_runs;
} routes[] = {
    {METHOD_GET,
     "/v1/query",
     {"job", "run", "view", "ranks", "node", "program", "region", "invocation", "estimate"},
     answer_query,
     true},
    {METHOD_GET,
     "/v1/project",
     {"job", "run", "balanced", "ignore_mpi", "speedup", "parts", "ranks"},
     answer_project,
     true},
    {METHOD_GET,
     "/v1/jobs",
     {"job", "user", "state", "array_task", "job_name", "account", "partition", "invocation",
      "since", "sort", "limit"},
     answer_jobs,
     true},
    {METHOD_GET,
     "/v1/losses",
     {"by", "job", "user", "state", "array_task", "job_name", "account", "partition", "invocation",
      "since", "sort", "limit"},
     answer_losses,
     true},
    {METHOD_GET, "/v1/export", {"cursor", "limit"}, answer_export, true},
    {METHOD_GET, "/v1/trace", {"job", "run"}, answer_trace, true},
    {METHOD_POST, "/v1/trace", {"job", "run", "for"}, answer_trace_order, true},
    {METHOD_GET, "/v1/trace/file", {"part", "offset"}, answer_trace_file, true},
    {METHOD_GET, "/metrics", {NULL}, answer_metrics, true},
    {METHOD_GET, "/v1/status", {NULL}, answer_status, true},
    {METHOD_GET, "/v1/tokens", {NULL}, answer_token_list, false},
    {METHOD_POST, "/v1/tokens", {"name", "user", "scope"}, answer_token_issue, false},
    {METHOD_DELETE, "/v1/tokens", {"name"}, answer_token_revoke, false},
};

static const struct route *find_route(enum http_method method, const char *path, size_t length,
                                      struct api_reply *reply)
{
    bool known_path = false;
    for (const struct route *route = routes; route < routes + sizeof routes / sizeof *routes;
         route++)
        if (strlen(route->path) == length && memcmp(route->path, path, length) == 0) {
            if (route->method == method)
                return route;
            known_path = true;
        }
    if (known_path)
        reply_refuse(
            reply, STATUS_BAD_METHOD,
            "only GET is served, and POST and DELETE for /v1/tokens, and POST for /v1/trace");
    else
        reply_refuse(reply, STATUS_NOT_FOUND,
                     "unknown path '%.*s'; use /v1/query, /v1/project, /v1/jobs, /v1/losses, "
                     "/v1/export, /v1/trace, /v1/status, /v1/tokens or /metrics",
                     length < 100 ? (int)length : 100, path);
    return NULL;
}

static void follow_route(const struct route *route, const struct api_context *api,
                         const char *query, struct api_reply *reply)
{
    struct parameters *parameters = parameters_create(query, route->parameters, &reply->refusal);
    if (!parameters) {
        reply->status =
            strlen(query) > PARAMETERS_MOST_BYTES ? STATUS_TOO_LARGE : STATUS_BAD_REQUEST;
        return;
    }
    if (route->reads_runs)
        database_begin_reading(api->reader.database);
    route->handler(api, parameters, reply);
    if (database_commit(api->reader.database, &reply->refusal) != 0)
        reply->status = STATUS_FAILED;
    else if (reply->status == STATUS_OK && !reply->document)
        reply_refuse(reply, STATUS_FAILED, "out of memory");
    parameters_destroy(parameters);
}

void request_answer(const struct api_context *api, enum http_method method, const char *target,
                    struct api_reply *reply)
{
    *reply = (struct api_reply){.status = STATUS_OK};
    const size_t length = strcspn(target, "?");
    const struct route *route = find_route(method, target, length, reply);
    if (route && api->caller.only_scrapes && route->handler != answer_metrics)
        reply_refuse(reply, STATUS_FORBIDDEN, "this token opens only /metrics");
    else if (route)
        follow_route(route, api, target + length + (target[length] == '?'), reply);
    if (reply->status == STATUS_OK)
        return;
    json_decref(reply->document);
    reply->document = NULL;
    const struct error raw = reply->refusal;
    text_to_utf8(raw.text, reply->refusal.text, sizeof reply->refusal.text);
}

bool request_needs_summaries(const char *target)
{
    struct api_reply ignored;
    const struct route *route = find_route(METHOD_GET, target, strcspn(target, "?"), &ignored);
    return route && (route->handler == answer_losses || route->handler == answer_export);
}
