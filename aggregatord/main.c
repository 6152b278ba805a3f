/* mpiwatch-aggregatord - stores what agents send, and answers queries. */
#include "aggregatord/http/server.h"
#include "aggregatord/ingest/ingest.h"
#include "aggregatord/ingest/known_nodes.h"
#include "aggregatord/retention.h"
#include "aggregatord/sockets.h"
#include "common/log.h"
#include "common/service.h"

#include <errno.h>
#include <event2/thread.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

/* For the database and the API, however many agents connect. Each socket of the API may take a
 * quarter for its connections. */
enum { RESERVED_FILES = 2048 };

static const int stop_signals[] = {SIGTERM, SIGINT};
enum { STOP_SIGNALS = sizeof stop_signals / sizeof *stop_signals };

struct daemon {
    int argc;
    char **argv;
    struct aggregator_settings settings; /* as they were at the start */
    struct sockets sockets;
    struct event_base *base;
    struct event *stops[STOP_SIGNALS];
    struct service *service;
    SSL_CTX *tls;
    struct owned_file *file;
    struct agents *agents;
    struct known_nodes *known_nodes;
    struct ingest *ingest;
    struct tokens *tokens;
    struct authenticator *auth;
    struct server *local_server;
    struct server *https_server;
};

struct file_shares {
    size_t links;
    size_t api_connections;
};

static struct file_shares raise_file_limit(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0)
        limit.rlim_cur = limit.rlim_max;
    const size_t reserved =
        limit.rlim_cur / 2 < RESERVED_FILES ? limit.rlim_cur / 2 : RESERVED_FILES;
    return (struct file_shares){limit.rlim_cur - reserved, reserved / 4};
}

static void on_stop(evutil_socket_t signal_number, short events, void *base)
{
    (void)signal_number;
    (void)events;
    event_base_loopbreak(base);
}

static int prepare_loop(struct daemon *daemon, struct error *err)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    daemon->base = evthread_use_pthreads() == 0 ? event_base_new() : NULL;
    for (size_t i = 0; i < STOP_SIGNALS; i++) {
        if (daemon->base)
            daemon->stops[i] = evsignal_new(daemon->base, stop_signals[i], on_stop, daemon->base);
        if (!daemon->stops[i] || evsignal_add(daemon->stops[i], NULL) != 0)
            return error_set(err, "cannot set up the event loop: %s", strerror(errno));
    }
    return 0;
}

/* Connections that are open carry on with the certificate that they began with. */
static int load_access(struct daemon *daemon, const struct aggregator_settings *settings,
                       struct error *err)
{
    const bool for_agents = !daemon->sockets.agents.is_unix;
    const bool for_api = daemon->settings.https || daemon->sockets.https.fd >= 0;
    SSL_CTX *api_tls = for_api ? tls_context_create(TLS_API, &settings->tls, err) : NULL;
    if (for_api && !api_tls)
        return -1;
    SSL_CTX *ingest_tls =
        for_agents ? tls_context_create(TLS_AGGREGATOR, &settings->tls, err) : NULL;
    const bool good = ingest_tls || !for_agents;
    if (good) {
        SSL_CTX_free(daemon->tls);
        daemon->tls = ingest_tls;
        agents_set_expiry(daemon->agents, tls_expiry_of(ingest_tls ? ingest_tls : api_tls));
        authenticate_configure(daemon->auth, &settings->rules, api_tls);
    }
    SSL_CTX_free(api_tls);
    return good ? 0 : -1;
}

static int reload(void *context, struct error *err)
{
    struct daemon *daemon = context;
    struct aggregator_settings fresh;
    enum exit_status status;
    struct writer *writer = ingest_writer(daemon->ingest);
    const struct store_limits before = writer_limits(writer);
    struct retention retention;
    const bool good = settings_read(&fresh, daemon->argc, daemon->argv, &status, err) == 0 &&
                      config_check_kept(daemon->settings.texts, fresh.texts, err) == 0 &&
                      retention_plan(&retention, daemon->file, &fresh.limits, &before, err) == 0 &&
                      load_access(daemon, &fresh, err) == 0;
    if (good) {
        ingest_set_tls(daemon->ingest, daemon->tls);
        retention_log(&retention);
        writer_set_limits(writer, &retention.limits);
        service_note_fixed("db", daemon->settings.database, fresh.database);
        service_note_fixed("ingest", daemon->settings.ingest, fresh.ingest);
        service_note_fixed("api", daemon->settings.api, fresh.api);
        service_note_fixed("api", daemon->settings.https, fresh.https);
    }
    settings_clear(&fresh);
    return good ? 0 : -1;
}

static int start_api(struct daemon *daemon, size_t most_connections, struct error *err)
{
    struct server_setup setup = {.listening_fd = daemon->sockets.api.fd,
                                 .most_connections = most_connections,
                                 .file = daemon->file,
                                 .path = daemon->settings.database,
                                 .agents = daemon->agents,
                                 .writer = ingest_writer(daemon->ingest),
                                 .traces = ingest_trace_writer(daemon->ingest),
                                 .orders = ingest_window_orders(daemon->ingest),
                                 .auth = daemon->auth,
                                 .tokens = daemon->tokens};
    daemon->local_server = server_create(&setup, err);
    if (!daemon->local_server)
        return -1;
    if (daemon->sockets.https.fd < 0)
        return 0;
    setup.listening_fd = daemon->sockets.https.fd;
    setup.is_https = true;
    daemon->https_server = server_create(&setup, err);
    return daemon->https_server ? 0 : -1;
}

static int start(struct daemon *daemon, struct error *err)
{
    const struct aggregator_settings *settings = &daemon->settings;
    const struct file_shares shares = raise_file_limit();
    if (prepare_loop(daemon, err) != 0)
        return -1;
    daemon->service = service_create(daemon->base, reload, daemon, err);
    daemon->auth = daemon->service ? authenticate_create(err) : NULL;
    daemon->agents = daemon->auth ? agents_create(err) : NULL;
    if (!daemon->agents || load_access(daemon, settings, err) != 0)
        return -1;
    daemon->file = owned_file_create(settings->database, OWNER_DAEMON, err);
    daemon->tokens = daemon->file ? tokens_create(settings->database, err) : NULL;
    if (!daemon->tokens || sockets_open(&daemon->sockets, settings, err) != 0)
        return -1;
    daemon->known_nodes = known_nodes_create(daemon->base, daemon->agents, settings->database, err);
    struct retention retention;
    if (!daemon->known_nodes ||
        retention_plan(&retention, daemon->file, &settings->limits, NULL, err) != 0)
        return -1;
    retention_log(&retention);
    const struct ingest_setup ingest = {.base = daemon->base,
                                        .listening_fd = daemon->sockets.agents.fd,
                                        .tls = daemon->tls,
                                        .most_links = shares.links,
                                        .file = daemon->file,
                                        .agents = daemon->agents,
                                        .limits = retention.limits};
    daemon->ingest = ingest_create(&ingest, err);
    return daemon->ingest ? start_api(daemon, shares.api_connections, err) : -1;
}

static void stop(struct daemon *daemon)
{
    server_destroy(daemon->https_server);
    server_destroy(daemon->local_server);
    authenticate_destroy(daemon->auth);
    tokens_destroy(daemon->tokens);
    known_nodes_destroy(daemon->known_nodes);
    ingest_destroy(daemon->ingest);
    sockets_close(&daemon->sockets);
    agents_destroy(daemon->agents);
    owned_file_destroy(daemon->file);
    service_destroy(daemon->service);
    for (size_t i = 0; i < STOP_SIGNALS; i++)
        if (daemon->stops[i])
            event_free(daemon->stops[i]);
    if (daemon->base)
        event_base_free(daemon->base);
    SSL_CTX_free(daemon->tls);
}

static enum exit_status serve(struct daemon *daemon, struct error *err)
{
    const struct aggregator_settings *settings = &daemon->settings;
    if (sockets_inherit(&daemon->sockets, settings, err) != 0)
        return EXIT_USAGE;
    int result = start(daemon, err);
    if (result == 0) {
        log_line("storing in %s; agents connect to %s, aggctl to %s", settings->database,
                 settings->ingest ? settings->ingest : "the socket unit's port", settings->api);
        if (daemon->https_server)
            log_line("serving HTTPS on port %u", settings->https_address.port);
        service_say_ready();
        if (event_base_dispatch(daemon->base) < 0)
            result = error_set(err, "the event loop failed: %s", strerror(errno));
        service_say_stopping();
    }
    stop(daemon);
    return result == 0 ? EXIT_DONE : EXIT_FAILED;
}

int main(int argc, char **argv)
{
    struct daemon daemon = {.argc = argc, .argv = argv};
    struct error err;
    enum exit_status status;
    if (settings_read(&daemon.settings, argc, argv, &status, &err) == 0)
        status = serve(&daemon, &err);
    if (status != EXIT_DONE && *err.text)
        log_line("%s", err.text);
    settings_clear(&daemon.settings);
    return (int)status;
}
