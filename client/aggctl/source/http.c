#include "client/aggctl/source/http.h"

#include "client/aggctl/source/credentials.h"
#include "common/units.h"

#include <curl/curl.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define HTTPS "https://"
#define BINARY_PATH "/v1/trace/file"

enum { HTTP_OK = 200 };

/* A server's name, as the user would write it. */
struct name {
    char text[sizeof(struct address) + 16];
};

static struct name name_of(const struct http_server *server)
{
    const struct address *address = &server->address;
    struct name name;
    if (address->is_unix)
        snprintf(name.text, sizeof name.text, "unix:%s", address->path);
    else if (strchr(address->host, ':'))
        snprintf(name.text, sizeof name.text, HTTPS "[%s]:%u", address->host, address->port);
    else
        snprintf(name.text, sizeof name.text, HTTPS "%s:%u", address->host, address->port);
    return name;
}

static int parse_https(struct address *address, const char *rest, struct error *err)
{
    const int length = (int)strcspn(rest, "/?#@");
    const char *after_host = *rest == '[' ? strchrnul(rest, ']') : rest;
    char text[PATH_MAX];
    if (strchr(after_host, ':'))
        snprintf(text, sizeof text, "%.*s", length, rest);
    else
        snprintf(text, sizeof text, "%.*s:%d", length, rest, ADDRESS_DEFAULT_HTTPS_PORT);
    if (!rest[(size_t)length + strspn(rest + length, "/")] &&
        address_parse(address, text, err) == 0 && !address->is_unix)
        return 0;
    /* The text is not repeated, since it may hold a secret. */
    return error_set(err, "write " HTTPS "HOST:PORT, with no user, path or query");
}

int http_parse_server(struct http_server *server, const char *text, struct error *err)
{
    if (strncasecmp(text, "unix:", 5) == 0)
        return address_parse(&server->address, text, err);
    if (strncasecmp(text, HTTPS, strlen(HTTPS)) == 0)
        return parse_https(&server->address, text + strlen(HTTPS), err);
    return error_set(err,
                     "'%.200s' is not a server; write unix:PATH or " HTTPS
                     "HOST:PORT, after the aggregator's --api",
                     text);
}

bool http_server_is_absent(const struct http_server *server)
{
    return server->address.is_unix && *server->address.path != '@' &&
           access(server->address.path, F_OK) != 0 && errno == ENOENT;
}

/* libcurl checks the certificate and its name before it sends a header, and follows no redirect.
 * Without the empty CAPATH it would trust the system's CAs too. */
static CURLcode set_destination(CURL *curl, const struct http_server *server)
{
    const char *path = server->address.path;
    const bool abstract = *path == '@';
    if (server->address.is_unix)
        return curl_easy_setopt(curl,
                                abstract ? CURLOPT_ABSTRACT_UNIX_SOCKET : CURLOPT_UNIX_SOCKET_PATH,
                                path + abstract);
    CURLcode code = curl_easy_setopt(curl, CURLOPT_CAINFO, server->ca);
    code = code ? code : curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    return code ? code : curl_easy_setopt(curl, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_3);
}

struct exchange {
    const char *method;
    char *url;
    struct curl_slist *headers;
    FILE *body;
    char failure[CURL_ERROR_SIZE];
};

static CURLcode transfer(CURL *curl, const struct http_server *server, struct exchange *exchange)
{
    const long timeout_ms = (long)((server->timeout_ns + NS_PER_MS - 1) / NS_PER_MS);
    CURLcode code = set_destination(curl, server);
    code = code ? code : curl_easy_setopt(curl, CURLOPT_URL, exchange->url);
    code = code ? code : curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, exchange->method);
    code = code ? code : curl_easy_setopt(curl, CURLOPT_HTTPHEADER, exchange->headers);
    code = code ? code : curl_easy_setopt(curl, CURLOPT_PROXY, "");
    code = code ? code : curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, timeout_ms);
    code = code ? code : curl_easy_setopt(curl, CURLOPT_WRITEDATA, exchange->body);
    code = code ? code : curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, exchange->failure);
    return code ? code : curl_easy_perform(curl);
}

static int describe_failure(CURL *curl, CURLcode code, const struct http_server *server,
                            const char *failure, struct error *err)
{
    const struct name name = name_of(server);
    if (code == CURLE_OPERATION_TIMEDOUT)
        return error_set(err,
                         "the aggregator at %s did not answer within %s; see its log, or "
                         "allow more with --timeout",
                         name.text, units_duration((double)server->timeout_ns / NS_PER_S).text);
    if (code == CURLE_SSL_CACERT_BADFILE)
        return error_set(err,
                         "cannot use %s as the site's CA; copy the aggregator's ca.pem there, or "
                         "name it in MPIWATCH_TLS_CA",
                         server->ca);
    if (code == CURLE_PEER_FAILED_VERIFICATION)
        return error_set(err,
                         "%s was sent nothing, since it did not prove to be the aggregator: %s; "
                         "its certificate must name that host, and come from the CA in %s",
                         name.text, failure, server->ca);
    if (code != CURLE_COULDNT_CONNECT)
        return error_set(err,
                         "no answer from %s: %s; check that this is the aggregator's --api "
                         "address, and see its log",
                         name.text, curl_easy_strerror(code));
    long cause = 0;
    curl_easy_getinfo(curl, CURLINFO_OS_ERRNO, &cause);
    return error_set(err, "cannot reach the aggregator at %s: %s; %s", name.text,
                     cause ? strerror((int)cause) : curl_easy_strerror(code),
                     cause == EACCES && server->address.is_unix
                         ? "ask the socket's owner to open it, and its folder, to all users"
                         : "start mpiwatch-aggregatord, or give its address with --server");
}

static json_t *read_answer(const struct http_server *server, uint32_t status, const char *body,
                           size_t size, struct error *err)
{
    json_t *answer = json_loadb(body, size, 0, NULL);
    if (status == HTTP_OK && json_is_object(answer))
        return answer;
    const char *refusal = json_string_value(json_object_get(answer, "error"));
    if (refusal)
        error_describe(err, "%s", refusal);
    else
        error_describe(err, "%s does not answer as an aggregator does (HTTP %u); check --server",
                       name_of(server).text, status);
    json_decref(answer);
    return NULL;
}

static bool is_binary(CURL *curl)
{
    const char *type = NULL;
    curl_easy_getinfo(curl, CURLINFO_CONTENT_TYPE, &type);
    return type && strcmp(type, "application/octet-stream") == 0;
}

static json_t *take_bytes(const char *body, size_t size, struct error *err)
{
    json_t *bytes = json_stringn_nocheck(body, size);
    if (!bytes)
        error_describe(err, "out of memory");
    return bytes;
}

static int prepare(struct exchange *exchange, const struct http_server *server, const char *target,
                   struct error *err)
{
    const bool is_unix = server->address.is_unix;
    const struct name name = name_of(server);
    char *url;
    if (asprintf(&url, "%s%s", is_unix ? "http://localhost" : name.text, target) < 0)
        return error_set(err, "out of memory");
    exchange->url = url;
    if (is_unix)
        return 0;
    char *authorization = credentials_header(server->munge_socket, err);
    if (!authorization)
        return -1;
    exchange->headers = curl_slist_append(NULL, authorization);
    free(authorization);
    return exchange->headers ? 0 : error_set(err, "out of memory");
}

static int download(CURL *curl, const struct http_server *server, struct exchange *exchange,
                    uint32_t *status, struct error *err)
{
    const CURLcode code = transfer(curl, server, exchange);
    if (code != CURLE_OK)
        return describe_failure(curl, code, server, exchange->failure, err);
    long response = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &response);
    *status = (uint32_t)response;
    return fflush(exchange->body) == 0 ? 0 : error_set(err, "out of memory");
}

json_t *http_request(const struct http_server *server, const char *method, const char *target,
                     uint32_t *status, struct error *err)
{
    *status = 0;
    char *text = NULL;
    size_t size = 0;
    json_t *answer = NULL;
    struct exchange exchange = {.method = method, .body = open_memstream(&text, &size)};
    CURL *curl = curl_easy_init();
    if (!exchange.body || !curl)
        error_describe(err, "out of memory");
    else if (prepare(&exchange, server, target, err) == 0 &&
             download(curl, server, &exchange, status, err) == 0)
        answer = *status == HTTP_OK && strncmp(target, BINARY_PATH, strlen(BINARY_PATH)) == 0 &&
                         is_binary(curl)
                     ? take_bytes(text, size, err)
                     : read_answer(server, *status, text, size, err);
    curl_easy_cleanup(curl);
    curl_slist_free_all(exchange.headers);
    free(exchange.url);
    if (exchange.body)
        fclose(exchange.body);
    free(text);
    return answer;
}
