/* server.c - each thread has its own event loop on the one socket. A thread that is busy with a
 * request accepts nothing meanwhile, so new callers go to the others. A request whose user is at
 * their limit is queued, and does not hold up its thread. */
#include "aggregatord/http/server.h"

#include "aggregatord/api/parameters.h"
#include "aggregatord/http/connection_limit.h"
#include "aggregatord/http/reply.h"
#include "aggregatord/http/request_queue.h"
#include "common/accept_loop.h"

#include <errno.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    WORKERS = 4,
    IDLE_TIMEOUT_S = 30,
    RETRY_US = 5000,
    MOST_HEADER_BYTES = 2 * PARAMETERS_MOST_BYTES,
};

/* A request, from its admission until its answer has been sent. */
struct exchange {
    TAILQ_ENTRY(exchange) link;
    struct worker *worker;
    struct evhttp_connection *connection;
    struct evhttp_request *request; /* NULL once it has been answered */
    struct caller caller;
    struct queued_request queued;
};

struct worker {
    struct server *server;
    struct api_context api;
    struct event_base *base;
    struct evhttp *http;
    struct evconnlistener *listener;
    struct event *arrived;
    struct event *retry;
    TAILQ_HEAD(, exchange) exchanges;
    struct bufferevent *accepted; /* accepted, and not yet counted against the limit */
    pthread_t thread;
    bool started;
};

struct server {
    struct server_setup setup;
    struct connection_limit *connections;
    struct request_queue queue;
    struct worker workers[WORKERS];
};

static int fd_of(struct evhttp_connection *connection)
{
    return bufferevent_getfd(evhttp_connection_get_bufferevent(connection));
}

static void end_exchange(struct exchange *exchange)
{
    request_queue_remove(&exchange->worker->server->queue, &exchange->queued);
    TAILQ_REMOVE(&exchange->worker->exchanges, exchange, link);
    free(exchange);
}

static void on_closed(struct evhttp_connection *connection, void *context)
{
    struct worker *worker = context;
    connection_limit_remove(worker->server->connections, fd_of(connection));
    struct exchange *exchange = TAILQ_FIRST(&worker->exchanges);
    while (exchange && (exchange->connection != connection || exchange->request))
        exchange = TAILQ_NEXT(exchange, link);
    if (exchange)
        end_exchange(exchange);
}

/* libevent 2.1 tells of a connection only once it has sent a request. Until then we find it as the
 * argument of its stream's callbacks, which are cleared if it has been closed already. */
static void on_arrived(evutil_socket_t unused, short events, void *context)
{
    (void)unused;
    (void)events;
    struct worker *worker = context;
    const struct server *server = worker->server;
    void *connection = NULL;
    bufferevent_getcb(worker->accepted, NULL, NULL, NULL, &connection);
    if (connection) {
        if (server->setup.is_https)
            setsockopt(fd_of(connection), IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        evhttp_connection_set_closecb(connection, on_closed, worker);
        if (connection_limit_add(server->connections, fd_of(connection)))
            agents_count_turned_away(server->setup.agents, TURNED_CONNECTION);
    }
    bufferevent_decref(worker->accepted);
    worker->accepted = NULL;
    evconnlistener_enable(worker->listener);
}

static struct bufferevent *open_stream(struct event_base *base, const struct server_setup *setup)
{
    if (!setup->is_https)
        return bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
    SSL *ssl = authenticate_start_tls(setup->auth);
    return ssl ? bufferevent_openssl_socket_new(base, -1, ssl, BUFFEREVENT_SSL_ACCEPTING,
                                                BEV_OPT_CLOSE_ON_FREE)
               : NULL;
}

/* One connection is accepted in each iteration of the loop, so none goes uncounted. */
static struct bufferevent *on_accepted(struct event_base *base, void *context)
{
    struct worker *worker = context;
    worker->accepted = open_stream(base, &worker->server->setup);
    if (worker->accepted) {
        /* A caller may go on sending while we wait for them to read. */
        bufferevent_setwatermark(worker->accepted, EV_READ, 0, 2 * (size_t)MOST_HEADER_BYTES);
        bufferevent_incref(worker->accepted);
        evconnlistener_disable(worker->listener);
        event_active(worker->arrived, EV_READ, 0);
    }
    return worker->accepted;
}

static size_t count_headers(const struct evkeyvalq *headers, const char *name)
{
    size_t count = 0;
    for (const struct evkeyval *header = headers->tqh_first; header; header = header->next.tqe_next)
        count += strcasecmp(header->key, name) == 0;
    return count;
}

static bool admit(struct worker *worker, struct evhttp_request *request, struct caller *caller,
                  struct api_reply *reply)
{
    const struct server_setup *setup = &worker->server->setup;
    struct evhttp_connection *connection = evhttp_request_get_connection(request);
    if (!setup->is_https)
        return authenticate_local(setup->auth, fd_of(connection), caller, reply);
    /* Where open_stream has failed, libevent falls back on plain HTTP. */
    if (!bufferevent_openssl_get_ssl(evhttp_connection_get_bufferevent(connection))) {
        reply_refuse(reply, STATUS_FAILED, "out of memory");
        return false;
    }
    const struct evkeyvalq *headers = evhttp_request_get_input_headers(request);
    if (count_headers(headers, "Authorization") > 1) {
        reply_refuse(reply, STATUS_BAD_REQUEST, "the Authorization header is given twice");
        return false;
    }
    const char *authorization = evhttp_find_header(headers, "Authorization");
    return authenticate_remote(setup->auth, setup->tokens, authorization, caller, reply);
}

static enum http_method method_of(const struct evhttp_request *request)
{
    switch (evhttp_request_get_command(request)) {
    case EVHTTP_REQ_GET:
        return METHOD_GET;
    case EVHTTP_REQ_POST:
        return METHOD_POST;
    case EVHTTP_REQ_DELETE:
        return METHOD_DELETE;
    default:
        return METHOD_OTHER;
    }
}

static size_t send_reply(const struct worker *worker, struct evhttp_request *request,
                         struct api_reply *reply)
{
    const size_t bytes = reply_send(request, reply);
    if (reply->status == STATUS_TOO_LARGE)
        agents_count_turned_away(worker->server->setup.agents, TURNED_REQUEST);
    return bytes;
}

static void on_sent(struct evhttp_request *request, void *exchange)
{
    (void)request;
    end_exchange(exchange);
}

static bool try_to_serve(struct exchange *exchange)
{
    struct worker *worker = exchange->worker;
    struct evhttp_request *request = exchange->request;
    if (request_queue_start(&worker->server->queue, &exchange->queued) != 0)
        return false;
    struct api_reply reply;
    struct writer *writer = worker->server->setup.writer;
    worker->api.limits = writer_limits(writer);
    worker->api.store_failure = writer_failure(writer);
    worker->api.trace_usage = trace_writer_usage(worker->server->setup.traces);
    worker->api.caller = exchange->caller;
    request_answer(&worker->api, method_of(request), evhttp_request_get_uri(request), &reply);
    exchange->request = NULL;
    evhttp_request_set_on_complete_cb(request, on_sent, exchange);
    request_queue_answered(&worker->server->queue, &exchange->queued,
                           send_reply(worker, request, &reply));
    return true;
}

/* libevent frees a request only once it has been answered. */
static void abandon(struct exchange *exchange)
{
    evhttp_send_reply(exchange->request, STATUS_UNAVAILABLE, NULL, NULL);
    end_exchange(exchange);
}

static bool has_hung_up(const struct exchange *exchange)
{
    return !evhttp_request_get_connection(exchange->request) ||
           poll(&(struct pollfd){.fd = fd_of(exchange->connection)}, 1, 0) > 0;
}

/* Answers one queued request at most, so that the loop gets to other callers in between. */
static void on_retry(evutil_socket_t unused, short events, void *context)
{
    (void)unused;
    (void)events;
    struct worker *worker = context;
    bool waits = false, served = false;
    for (struct exchange *exchange = TAILQ_FIRST(&worker->exchanges), *next; exchange && !served;
         exchange = next) {
        next = TAILQ_NEXT(exchange, link);
        if (!exchange->request)
            continue;
        waits = true;
        if (has_hung_up(exchange))
            abandon(exchange);
        else
            served = try_to_serve(exchange);
    }
    if (waits)
        evtimer_add(worker->retry, &(struct timeval){.tv_usec = served ? 0 : RETRY_US});
}

static struct exchange *begin_exchange(struct worker *worker, struct evhttp_request *request,
                                       const struct caller *caller, struct api_reply *reply)
{
    struct exchange *exchange = malloc(sizeof *exchange);
    if (!exchange) {
        reply_refuse(reply, STATUS_FAILED, "out of memory");
        return NULL;
    }
    /* The tokens that see everything count as one user, and those for metrics as another. */
    const uint32_t nobody = UINT32_MAX - caller->only_scrapes;
    *exchange = (struct exchange){.worker = worker,
                                  .connection = evhttp_request_get_connection(request),
                                  .request = request,
                                  .caller = *caller,
                                  .queued.user = caller->is_user ? caller->viewer.uid : nobody};
    TAILQ_INSERT_TAIL(&worker->exchanges, exchange, link);
    return exchange;
}

static void on_request(struct evhttp_request *request, void *context)
{
    struct worker *worker = context;
    struct api_reply reply = {0};
    struct caller caller = {0};
    struct exchange *exchange = admit(worker, request, &caller, &reply)
                                    ? begin_exchange(worker, request, &caller, &reply)
                                    : NULL;
    if (!exchange)
        send_reply(worker, request, &reply);
    else if (!try_to_serve(exchange) && !evtimer_pending(worker->retry, NULL))
        evtimer_add(worker->retry, &(struct timeval){.tv_usec = RETRY_US});
}

static void *serve(void *context)
{
    const struct worker *worker = context;
    event_base_dispatch(worker->base);
    return NULL;
}

/* No cached time: by that, an answer that took long to compute would time out before it was
 * sent. */
static struct event_base *create_base(void)
{
    struct event_config *config = event_config_new();
    if (!config)
        return NULL;
    event_config_set_flag(config, EVENT_BASE_FLAG_NO_CACHE_TIME);
    struct event_base *base = event_base_new_with_config(config);
    event_config_free(config);
    return base;
}

static int start_http(struct worker *worker, int listening_fd, struct error *err)
{
    worker->base = create_base();
    worker->http = worker->base ? evhttp_new(worker->base) : NULL;
    worker->arrived = worker->http ? event_new(worker->base, -1, 0, on_arrived, worker) : NULL;
    worker->retry = worker->arrived ? evtimer_new(worker->base, on_retry, worker) : NULL;
    if (!worker->retry)
        return error_set(err, "cannot set up the API: %s", strerror(errno));
    evhttp_set_bevcb(worker->http, on_accepted, worker);
    evhttp_set_gencb(worker->http, on_request, worker);
    /* All methods are let through for on_request to refuse; libevent would refuse them in HTML. */
    evhttp_set_allowed_methods(worker->http, UINT16_MAX);
    evhttp_set_timeout(worker->http, IDLE_TIMEOUT_S);
    evhttp_set_max_headers_size(worker->http, MOST_HEADER_BYTES);
    evhttp_set_max_body_size(worker->http, 0);
    worker->listener = accept_loop_create(worker->base, listening_fd, NULL, NULL, err);
    if (!worker->listener)
        return -1;
    if (evhttp_bind_listener(worker->http, worker->listener))
        return 0;
    evconnlistener_free(worker->listener);
    return error_set(err, "out of memory");
}

static int start_worker(struct worker *worker, struct server *server, struct error *err)
{
    const struct server_setup *setup = &server->setup;
    worker->server = server;
    TAILQ_INIT(&worker->exchanges);
    worker->api = (struct api_context){.path = setup->path,
                                       .agents = setup->agents,
                                       .tokens = setup->tokens,
                                       .orders = setup->orders};
    struct reader *reader = &worker->api.reader;
    reader->database = owned_file_open_reader(setup->file, err);
    reader->codec = reader->database ? codec_create(err) : NULL;
    if (!reader->codec || start_http(worker, setup->listening_fd, err) != 0)
        return -1;
    owned_file_register_reader(setup->file, reader->database);
    trace_writer_register_reader(setup->traces, reader->database);
    const int code = pthread_create(&worker->thread, NULL, serve, worker);
    worker->started = code == 0;
    return code == 0 ? 0 : error_set(err, "cannot start a thread: %s", strerror(code));
}

static void stop_worker(struct worker *worker)
{
    if (worker->started) {
        event_base_loopexit(worker->base, NULL);
        pthread_join(worker->thread, NULL);
    }
    for (struct exchange *exchange = TAILQ_FIRST(&worker->exchanges), *next; exchange;
         exchange = next) {
        next = TAILQ_NEXT(exchange, link);
        if (exchange->request)
            abandon(exchange);
    }
    if (worker->retry)
        event_free(worker->retry);
    if (worker->accepted)
        bufferevent_decref(worker->accepted);
    if (worker->arrived)
        event_free(worker->arrived);
    if (worker->http)
        evhttp_free(worker->http);
    if (worker->base)
        event_base_free(worker->base);
    codec_destroy(worker->api.reader.codec);
    database_destroy(worker->api.reader.database);
}

struct server *server_create(const struct server_setup *setup, struct error *err)
{
    struct server *server = calloc(1, sizeof *server);
    if (!server) {
        error_describe(err, "out of memory");
        return NULL;
    }
    server->setup = *setup;
    server->queue = (struct request_queue){.lock = PTHREAD_MUTEX_INITIALIZER};
    server->connections = connection_limit_create(setup->most_connections, err);
    bool good = server->connections != NULL;
    for (size_t i = 0; good && i < WORKERS; i++)
        good = start_worker(&server->workers[i], server, err) == 0;
    if (good)
        return server;
    server_destroy(server);
    return NULL;
}

void server_destroy(struct server *server)
{
    if (!server)
        return;
    for (size_t i = 0; i < WORKERS; i++)
        stop_worker(&server->workers[i]);
    connection_limit_destroy(server->connections);
    free(server);
}
