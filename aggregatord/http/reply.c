#include "aggregatord/http/reply.h"

#include "aggregatord/api/prometheus.h"
#include "common/authorization.h"

#include <event2/buffer.h>

enum { MOST_BODY_MIB = 256, MOST_BODY_BYTES = MOST_BODY_MIB * 1024 * 1024 };

static bool is_too_large(const struct evbuffer *body)
{
    return evbuffer_get_length(body) > MOST_BODY_BYTES;
}

static int append_text(const char *text, size_t size, void *body)
{
    return evbuffer_add(body, text, size) == 0 && !is_too_large(body) ? 0 : -1;
}

static bool fill_body(struct evbuffer *body, struct api_reply *reply)
{
    json_t *document =
        reply->document ? reply->document : json_pack("{ss}", "error", reply->refusal.text);
    reply->document = NULL;
    evbuffer_drain(body, evbuffer_get_length(body));
    const bool filled =
        json_is_string(document)
            ? append_text(json_string_value(document), json_string_length(document), body) == 0
            : document && json_dump_callback(document, append_text, body, JSON_COMPACT) == 0 &&
                  evbuffer_add(body, "\n", 1) == 0;
    json_decref(document);
    return filled;
}

static bool add_headers(struct evkeyvalq *headers, enum http_status status, const char *own_type)
{
    const char *type = own_type && status == STATUS_OK ? own_type : "application/json";
    return evhttp_add_header(headers, "Content-Type", type) == 0 &&
           evhttp_add_header(headers, "Cache-Control", "no-store") == 0 &&
           (status != STATUS_UNAUTHORIZED ||
            evhttp_add_header(headers, "WWW-Authenticate",
                              AUTHORIZATION_TOKEN ", " AUTHORIZATION_MUNGE) == 0);
}

size_t reply_send(struct evhttp_request *request, struct api_reply *reply)
{
    struct evbuffer *body = evhttp_request_get_output_buffer(request);
    const char *own_type = !json_is_string(reply->document) ? NULL
                           : reply->is_binary               ? "application/octet-stream"
                                                            : PROMETHEUS_TYPE;
    bool filled = fill_body(body, reply);
    if (is_too_large(body)) {
        reply_refuse(reply, STATUS_TOO_LARGE,
                     "the answer is over the limit of %d MiB; ask for fewer views, ranks or jobs",
                     MOST_BODY_MIB);
        filled = fill_body(body, reply);
    }
    const size_t bytes = evbuffer_get_length(body);
    if (filled &&
        add_headers(evhttp_request_get_output_headers(request), reply->status, own_type)) {
        evhttp_send_reply(request, (int)reply->status, NULL, NULL);
        return bytes;
    }
    evbuffer_drain(body, bytes);
    evhttp_send_error(request, STATUS_FAILED, NULL);
    return 0;
}
