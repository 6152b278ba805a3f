#include "client/aggctl/source/source.h"

#include "aggregatord/offline.h"
#include "client/aggctl/source/progress.h"
#include "common/config.h"
#include "common/text.h"
#include "common/units.h"

#include <curl/curl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define CLUSTER_CONFIGURATION "/etc/mpiwatch/aggctl.conf"
#define SERVER_VARIABLE "MPIWATCH_SERVER"
#define DEFAULT_TIMEOUT_NS (60 * NS_PER_S)
#define LONGEST_TIMEOUT_NS (NS_PER_S * 86400 * 7) /* libcurl refuses one past 24 days */

enum { HTTP_BAD_REQUEST = 400 };

struct option_spec source_from_option(struct source_choice *choice)
{
    static const char help[] = "a results folder or a database file; only ever read";
    return (struct option_spec){"from", OPTION_TEXT, &choice->from, "PATH", help, 0};
}

struct option_spec source_server_option(struct source_choice *choice)
{
    static const char help[] =
        "the aggregator: unix:PATH or https://HOST:PORT\n(default: " SERVER_VARIABLE
        ", else 'server' in\n" CLUSTER_CONFIGURATION ", else\n" ADDRESS_DEFAULT_API ")";
    return (struct option_spec){"server", OPTION_TEXT, &choice->server, "ADDRESS", help, 0};
}

struct option_spec source_timeout_option(struct source_choice *choice)
{
    static const char help[] = "how long to wait for the aggregator (default 60s)";
    return (struct option_spec){"timeout", OPTION_DURATION, &choice->timeout_ns, "DURATION", help,
                                0};
}

static int take_server(struct http_server *server, const char *origin, const char *text,
                       struct error *err)
{
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", text);
    if (http_parse_server(server, text_trim(copy), err) != 0)
        return error_set(err, "%s: %s", origin, err->text);
    return 0;
}

static const char *variable_or(const char *name, const char *otherwise)
{
    const char *text = getenv(name);
    return text && *text ? text : otherwise;
}

/* The cluster's aggctl.conf is not read for a Unix socket that the user has named. */
static int find_server(struct http_server *server, const char *flag, struct error *err)
{
    const char *named = flag ? flag : variable_or(SERVER_VARIABLE, NULL);
    if (named && take_server(server, flag ? "--server" : SERVER_VARIABLE, named, err) != 0)
        return -1;
    if (named && server->address.is_unix)
        return 0;
    const char *configured = ADDRESS_DEFAULT_API;
    const char *ca = "/etc/mpiwatch/ca.pem";
    const char *munge_socket = "";
    const struct option_spec keys[] = {
        {.name = "server", .type = OPTION_TEXT, .target = &configured},
        {.name = "tls-ca", .type = OPTION_TEXT, .target = &ca},
        {.name = "munge-socket", .type = OPTION_TEXT, .target = &munge_socket},
        {0}};
    struct config *config = config_create(CLUSTER_CONFIGURATION, false, keys, err);
    if (!config)
        return -1;
    snprintf(server->ca, sizeof server->ca, "%s", variable_or("MPIWATCH_TLS_CA", ca));
    snprintf(server->munge_socket, sizeof server->munge_socket, "%s",
             variable_or("MPIWATCH_MUNGE_SOCKET", munge_socket));
    const int result = named ? 0 : take_server(server, "--server", configured, err);
    if (result != 0)
        config_blame(config, err);
    config_destroy(config);
    return result;
}

enum exit_status source_turn_to(struct source *source, const struct source_choice *choice,
                                struct error *err)
{
    struct progress_line progress;
    const struct folder_observer *shown = progress_begin(&progress);
    const struct offline_options options = {choice->is_quiet ? NULL : shown, choice->invocation};
    const bool is_open =
        source->offline ? offline_reopen(source->offline, choice->from, &options, err) == 0
                        : (source->offline = offline_create(choice->from, &options, err)) != NULL;
    progress_end(&progress);
    return is_open ? EXIT_DONE : EXIT_FAILED;
}

enum exit_status source_open(struct source *source, const struct source_choice *choice,
                             struct error *err)
{
    const uint64_t timeout_ns = choice->timeout_ns ? choice->timeout_ns : DEFAULT_TIMEOUT_NS;
    *source = (struct source){
        .server.timeout_ns = timeout_ns < LONGEST_TIMEOUT_NS ? timeout_ns : LONGEST_TIMEOUT_NS};
    if (choice->from && choice->server) {
        error_describe(err, "give either a path to results or --server, not both");
        return EXIT_USAGE;
    }
    if (choice->from)
        return source_turn_to(source, choice, err);
    return find_server(&source->server, choice->server, err) == 0 ? EXIT_DONE : EXIT_USAGE;
}

void source_close(struct source *source)
{
    offline_destroy(source->offline);
    source->offline = NULL;
}

bool source_has_no_aggregator(const struct source *source, const struct source_choice *choice)
{
    return !source->offline && !choice->server && http_server_is_absent(&source->server);
}

/* The caller frees it. */
static char *target_of(const char *path, const struct parameter *parameters)
{
    char *target = strdup(path);
    for (; target && parameters->name; parameters++) {
        if (!parameters->value)
            continue;
        char *value = curl_easy_escape(NULL, parameters->value, 0);
        char *longer = NULL;
        if (value && asprintf(&longer, "%s%c%s=%s", target, strchr(target, '?') ? '&' : '?',
                              parameters->name, value) < 0)
            longer = NULL;
        curl_free(value);
        free(target);
        target = longer;
    }
    return target;
}

struct answer source_ask(struct source *source, const char *path,
                         const struct parameter *parameters, struct error *err)
{
    return source_request(source, "GET", path, parameters, err);
}

struct answer source_request(struct source *source, const char *method, const char *path,
                             const struct parameter *parameters, struct error *err)
{
    uint32_t http = 0;
    json_t *document = NULL;
    char *target = target_of(path, parameters);
    if (!target)
        error_describe(err, "out of memory");
    else if (source->offline)
        document = offline_get(source->offline, target, &http, err);
    else
        document = http_request(&source->server, method, target, &http, err);
    free(target);
    if (document)
        return (struct answer){.document = document, .status = EXIT_DONE};
    return (struct answer){.status = http == HTTP_BAD_REQUEST ? EXIT_USAGE : EXIT_FAILED};
}
