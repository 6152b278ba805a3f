#include "aggregatord/ingest/ingest.h"

#include "aggregatord/ingest/link.h"
#include "aggregatord/store/summariser.h"
#include "common/accept_loop.h"

#include <event2/bufferevent_ssl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <unistd.h>

/* When all nodes connect at once, most wait in the kernel's queue. Handshakes that were all begun
 * together would end together, after their deadline, and hold up the links that are open. */
enum { ACCEPTS_PER_ITERATION = 32 };

struct ingest {
    struct ingest_setup setup;
    struct links links;
    struct event *committed;
    struct summariser *summariser;
    struct window_orders *orders;
    struct evconnlistener *listener;
    struct event *resume_accepting;
    size_t accepted;
    struct log_throttle turned_away;
};

static struct bufferevent *open_stream(const struct ingest_setup *setup, int fd)
{
    if (!setup->tls)
        return bufferevent_socket_new(setup->base, fd, BEV_OPT_CLOSE_ON_FREE);
    const int on = 1;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    SSL *ssl = SSL_new(setup->tls);
    return ssl ? bufferevent_openssl_socket_new(setup->base, fd, ssl, BUFFEREVENT_SSL_ACCEPTING,
                                                BEV_OPT_CLOSE_ON_FREE)
               : NULL;
}

static void on_accepted(struct evconnlistener *listener, evutil_socket_t fd,
                        struct sockaddr *address, int length, void *context)
{
    struct ingest *ingest = context;
    if (++ingest->accepted % ACCEPTS_PER_ITERATION == 0 &&
        evtimer_add(ingest->resume_accepting, &(struct timeval){0}) == 0)
        evconnlistener_disable(listener);
    char peer[INET6_ADDRSTRLEN] = "a local process";
    if (ingest->setup.tls)
        getnameinfo(address, (socklen_t)length, peer, sizeof peer, NULL, 0, NI_NUMERICHOST);
    const bool full = ingest->links.open_count >= ingest->setup.most_links;
    struct bufferevent *stream = full ? NULL : open_stream(&ingest->setup, fd);
    if (stream) {
        link_open(&ingest->links, stream, peer);
        return;
    }
    agents_count_turned_away(ingest->setup.agents, TURNED_LINK);
    log_throttled(&ingest->turned_away, "turned %s away, with %zu links open: %s", peer,
                  ingest->links.open_count,
                  full ? "raise the limit on open files (ulimit -Hn)" : "out of memory");
    close(fd);
}

static void on_resume_accepting(evutil_socket_t fd, short events, void *context)
{
    (void)fd;
    (void)events;
    const struct ingest *ingest = context;
    evconnlistener_enable(ingest->listener);
}

static void signal_commit(void *committed)
{
    event_active(committed, EV_READ, 0);
}

static void on_commit(evutil_socket_t fd, short events, void *context)
{
    (void)fd;
    (void)events;
    struct links *links = context;
    trace_writer_wake(links->traces);
    links_acknowledge(links);
}

static int start(struct ingest *ingest, struct error *err)
{
    const struct ingest_setup *setup = &ingest->setup;
    struct links *links = &ingest->links;
    ingest->committed = event_new(setup->base, -1, 0, on_commit, links);
    ingest->resume_accepting = evtimer_new(setup->base, on_resume_accepting, ingest);
    if (!ingest->committed || !ingest->resume_accepting)
        return error_set(err, "out of memory");
    links->codec = codec_create(err);
    if (!links->codec)
        return -1;
    links->writer =
        writer_create(setup->file, &setup->limits, signal_commit, ingest->committed, err);
    links->traces = links->writer ? trace_writer_create(setup->file, links->writer, err) : NULL;
    if (!links->traces)
        return -1;
    ingest->summariser = summariser_create(setup->file, links->writer, links->traces, err);
    if (!ingest->summariser)
        return -1;
    ingest->orders = window_orders_create(setup->base, links_send_order, links, err);
    if (!ingest->orders)
        return -1;
    ingest->listener =
        accept_loop_create(setup->base, setup->listening_fd, on_accepted, ingest, err);
    return ingest->listener ? 0 : -1;
}

struct ingest *ingest_create(const struct ingest_setup *setup, struct error *err)
{
    struct ingest *ingest = calloc(1, sizeof *ingest);
    if (!ingest) {
        error_describe(err, "out of memory");
        return NULL;
    }
    ingest->setup = *setup;
    ingest->links.agents = setup->agents;
    TAILQ_INIT(&ingest->links.all);
    TAILQ_INIT(&ingest->links.queued.waiting);
    TAILQ_INIT(&ingest->links.assembling.waiting);
    if (start(ingest, err) == 0)
        return ingest;
    ingest_destroy(ingest);
    return NULL;
}

void ingest_destroy(struct ingest *ingest)
{
    if (!ingest)
        return;
    if (ingest->listener)
        evconnlistener_free(ingest->listener);
    if (ingest->links.writer)
        writer_stop(ingest->links.writer);
    summariser_destroy(ingest->summariser);
    trace_writer_destroy(ingest->links.traces);
    writer_destroy(ingest->links.writer);
    window_orders_destroy(ingest->orders);
    links_close_all(&ingest->links);
    codec_destroy(ingest->links.codec);
    if (ingest->committed)
        event_free(ingest->committed);
    if (ingest->resume_accepting)
        event_free(ingest->resume_accepting);
    free(ingest);
}

void ingest_set_tls(struct ingest *ingest, SSL_CTX *tls)
{
    ingest->setup.tls = tls;
}

struct trace_writer *ingest_trace_writer(const struct ingest *ingest)
{
    return ingest->links.traces;
}

struct window_orders *ingest_window_orders(const struct ingest *ingest)
{
    return ingest->orders;
}

struct writer *ingest_writer(const struct ingest *ingest)
{
    return ingest->links.writer;
}
