/* server.c - each thread has its own event loop on the one socket. A thread that is busy with a
 * request accepts nothing meanwhile, so new callers go to the others. A request whose user has had
 * their share waits without holding up its thread. */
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
struct visit {
    TAILQ_ENTRY(visit) link;
    struct worker *worker;
    struct evhttp_connection *connection;
    struct evhttp_request *request; /* NULL once it has been answered */
    struct caller caller;
    struct turn turn;
};

struct worker {
    struct server *server;
    struct api_context source;
    struct event_base *base;
    struct evhttp *http;
    struct evconnlistener *listener;
    struct event *arrived;
    struct event *retry;
    TAILQ_HEAD(, visit) visits;
    struct bufferevent *newcomer; /* accepted, and not yet in the lobby */
    pthread_t thread;
    bool started;
};

struct server {
    struct server_setup setup;
    struct lobby *lobby;
    struct turns turns;
    struct worker workers[WORKERS];
};

static int fd_of(struct evhttp_connection *connection)
{
    return bufferevent_getfd(evhttp_connection_get_bufferevent(connection));
}

static void end_visit(struct visit *visit)
{
    turns_leave(&visit->worker->server->turns, &visit->turn);
    TAILQ_REMOVE(&visit->worker->visits, visit, link);
    free(visit);
}

static void on_closed(struct evhttp_connection *connection, void *context)
{
    struct worker *worker = context;
    lobby_leave(worker->server->lobby, fd_of(connection));
    struct visit *visit = TAILQ_FIRST(&worker->visits);
    while (visit && (visit->connection != connection || visit->request))
        visit = TAILQ_NEXT(visit, link);
    if (visit)
        end_visit(visit);
}

/* libevent 2.1 tells of a connection only once it has sent a request. Until then the way to it is
 * the argument of its stream's callbacks, which are cleared if it has been closed already. */
static void on_arrived(evutil_socket_t unused, short events, void *context)
{
    (void)unused;
    (void)events;
    struct worker *worker = context;
    const struct server *server = worker->server;
    void *connection = NULL;
    bufferevent_getcb(worker->newcomer, NULL, NULL, NULL, &connection);
    if (connection) {
        if (server->setup.is_https)
            setsockopt(fd_of(connection), IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        evhttp_connection_set_closecb(connection, on_closed, worker);
        if (lobby_enter(server->lobby, fd_of(connection)))
            fleet_count_turned_away(server->setup.fleet, TURNED_CONNECTION);
    }
    bufferevent_decref(worker->newcomer);
    worker->newcomer = NULL;
    evconnlistener_enable(worker->listener);
}

static struct bufferevent *open_stream(struct event_base *base, const struct server_setup *setup)
{
    if (!setup->is_https)
        return bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
    SSL *ssl = gate_start_tls(setup->gate);
    return ssl ? bufferevent_openssl_socket_new(base, -1, ssl, BUFFEREVENT_SSL_ACCEPTING,
                                                BEV_OPT_CLOSE_ON_FREE)
               : NULL;
}

/* One connection is accepted in each turn of the loop, so none goes uncounted. */
static struct bufferevent *on_accepted(struct event_base *base, void *context)
{
    struct worker *worker = context;
    worker->newcomer = open_stream(base, &worker->server->setup);
    if (worker->newcomer) {
        /* A caller may go on sending while we wait for them to read. */
        bufferevent_setwatermark(worker->newcomer, EV_READ, 0, 2 * (size_t)MOST_HEADER_BYTES);
        bufferevent_incref(worker->newcomer);
        evconnlistener_disable(worker->listener);
        event_active(worker->arrived, EV_READ, 0);
    }
    return worker->newcomer;
}

static size_t count_headers(const struct evkeyvalq *headers, const char *name)
{
    size_t count = 0;
    for (const struct evkeyval *header = headers->tqh_first; header; header = header->next.tqe_next)
        count += strcasecmp(header->key, name) == 0;
    return count;
}

static bool admit(struct worker *worker, struct evhttp_request *request, struct caller *caller,
                  struct api_reply *answer)
{
    const struct server_setup *setup = &worker->server->setup;
    struct evhttp_connection *connection = evhttp_request_get_connection(request);
    if (!setup->is_https)
        return gate_admit_local(setup->gate, fd_of(connection), caller, answer);
    /* Where open_stream has failed, libevent falls back on plain HTTP. */
    if (!bufferevent_openssl_get_ssl(evhttp_connection_get_bufferevent(connection))) {
        reply_refuse(answer, STATUS_FAILED, "out of memory");
        return false;
    }
    const struct evkeyvalq *headers = evhttp_request_get_input_headers(request);
    if (count_headers(headers, "Authorization") > 1) {
        reply_refuse(answer, STATUS_BAD_REQUEST, "the Authorization header is given twice");
        return false;
    }
    const char *authorization = evhttp_find_header(headers, "Authorization");
    return gate_admit_remote(setup->gate, setup->tokens, authorization, caller, answer);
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

static size_t reply(const struct worker *worker, struct evhttp_request *request,
                    struct api_reply *answer)
{
    const size_t bytes = reply_send(request, answer);
    if (answer->status == STATUS_TOO_LARGE || answer->status == STATUS_TOO_MANY)
        fleet_count_turned_away(worker->server->setup.fleet, TURNED_REQUEST);
    return bytes;
}

static void on_sent(struct evhttp_request *request, void *visit)
{
    (void)request;
    end_visit(visit);
}

static bool serve_in_turn(struct visit *visit)
{
    struct worker *worker = visit->worker;
    struct evhttp_request *request = visit->request;
    if (turns_take(&worker->server->turns, &visit->turn) != 0)
        return false;
    struct api_reply answer;
    struct writer *writer = worker->server->setup.writer;
    worker->source.budget = writer_budget(writer);
    worker->source.store_failure = writer_failure(writer);
    worker->source.caller = visit->caller;
    request_answer(&worker->source, method_of(request), evhttp_request_get_uri(request), &answer);
    visit->request = NULL;
    evhttp_request_set_on_complete_cb(request, on_sent, visit);
    turns_answer(&worker->server->turns, &visit->turn, reply(worker, request, &answer));
    return true;
}

/* libevent frees a request only once it has been answered. */
static void abandon(struct visit *visit)
{
    evhttp_send_reply(visit->request, STATUS_UNAVAILABLE, NULL, NULL);
    end_visit(visit);
}

static bool has_hung_up(const struct visit *visit)
{
    return !evhttp_request_get_connection(visit->request) ||
           poll(&(struct pollfd){.fd = fd_of(visit->connection)}, 1, 0) > 0;
}

/* Answers one at most, so that the loop gets to other callers in between. */
static void on_retry(evutil_socket_t unused, short events, void *context)
{
    (void)unused;
    (void)events;
    struct worker *worker = context;
    bool waits = false, served = false;
    for (struct visit *visit = TAILQ_FIRST(&worker->visits), *next; visit && !served;
         visit = next) {
        next = TAILQ_NEXT(visit, link);
        if (!visit->request)
            continue;
        waits = true;
        if (has_hung_up(visit))
            abandon(visit);
        else
            served = serve_in_turn(visit);
    }
    if (waits)
        evtimer_add(worker->retry, &(struct timeval){.tv_usec = served ? 0 : RETRY_US});
}

static struct visit *begin_visit(struct worker *worker, struct evhttp_request *request,
                                 const struct caller *caller, struct api_reply *answer)
{
    struct visit *visit = malloc(sizeof *visit);
    if (!visit) {
        reply_refuse(answer, STATUS_FAILED, "out of memory");
        return NULL;
    }
    *visit = (struct visit){.worker = worker,
                            .connection = evhttp_request_get_connection(request),
                            .request = request,
                            .caller = *caller};
    /* The tokens that see everything count as one user, and those for metrics as another. */
    const uint32_t nobody = UINT32_MAX - caller->only_scrapes;
    if (turns_join(&worker->server->turns, &visit->turn,
                   caller->is_user ? caller->viewer.uid : nobody) == 0) {
        TAILQ_INSERT_TAIL(&worker->visits, visit, link);
        return visit;
    }
    reply_refuse(answer, STATUS_TOO_MANY,
                 "you have %d requests waiting, which is the limit; read their answers first",
                 TURNS_USER_WAITING);
    free(visit);
    return NULL;
}

static void on_request(struct evhttp_request *request, void *context)
{
    struct worker *worker = context;
    struct api_reply answer = {0};
    struct caller caller = {0};
    struct visit *visit = admit(worker, request, &caller, &answer)
                              ? begin_visit(worker, request, &caller, &answer)
                              : NULL;
    if (!visit)
        reply(worker, request, &answer);
    else if (!serve_in_turn(visit) && !evtimer_pending(worker->retry, NULL))
        evtimer_add(worker->retry, &(struct timeval){.tv_usec = RETRY_US});
}

static void *serve(void *context)
{
    const struct worker *worker = context;
    event_base_dispatch(worker->base);
    return NULL;
}

/* By the loop's cached time, an answer that was long in the making would time out unsent. */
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
    /* So that on_request refuses them; libevent would do so in HTML. */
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
    TAILQ_INIT(&worker->visits);
    worker->source =
        (struct api_context){.path = setup->path, .fleet = setup->fleet, .tokens = setup->tokens};
    struct reader *reader = &worker->source.reader;
    reader->database = owned_file_open_reader(setup->file, err);
    reader->codec = reader->database ? codec_create(err) : NULL;
    if (!reader->codec || start_http(worker, setup->listening_fd, err) != 0)
        return -1;
    owned_file_enlist_reader(setup->file, reader->database);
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
    for (struct visit *visit = TAILQ_FIRST(&worker->visits), *next; visit; visit = next) {
        next = TAILQ_NEXT(visit, link);
        if (visit->request)
            abandon(visit);
    }
    if (worker->retry)
        event_free(worker->retry);
    if (worker->newcomer)
        bufferevent_decref(worker->newcomer);
    if (worker->arrived)
        event_free(worker->arrived);
    if (worker->http)
        evhttp_free(worker->http);
    if (worker->base)
        event_base_free(worker->base);
    codec_destroy(worker->source.reader.codec);
    database_destroy(worker->source.reader.database);
}

struct server *server_create(const struct server_setup *setup, struct error *err)
{
    struct server *server = calloc(1, sizeof *server);
    if (!server) {
        error_describe(err, "out of memory");
        return NULL;
    }
    server->setup = *setup;
    server->turns = (struct turns){.lock = PTHREAD_MUTEX_INITIALIZER};
    server->lobby = lobby_create(setup->most_connections, err);
    bool good = server->lobby != NULL;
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
    lobby_destroy(server->lobby);
    free(server);
}
