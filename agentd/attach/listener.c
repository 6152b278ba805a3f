/* listener.c - any user can connect and then send nothing, rubbish, or descriptors of any kind.
 * When descriptors run out, connections wait in the kernel's queue while we pause. */
#include "agentd/attach/listener.h"

#include "agentd/attach/fd_closer.h"
#include "agentd/base/event_loop.h"
#include "agentd/hotspots/perf_ring.h"
#include "common/saturating.h"
#include "proto/offer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <unistd.h>

#define IDLE_NS (10 * NS_PER_S)
#define PAUSE_NS (100 * NS_PER_MS)

enum {
    USER_IDLE_CONNECTIONS = 256,
    DESCRIPTORS_PER_IDLE_CONNECTION = 8,
    ACCEPTS_PER_TURN = 64,
};

struct connection {
    LIST_ENTRY(connection) link;
    struct listener *listener;
    struct ucred peer;
    struct event *readable;
};

struct listener {
    struct listener_settings settings;
    int socket_fd;
    struct event *acceptable;
    struct event *pause;
    bool cannot_accept;
    struct fd_closer *fd_closer;
    size_t user_idle_limit;
    LIST_HEAD(, connection) idle;
};

struct message {
    struct offer offer;
    ssize_t size;
    bool would_block;
    bool fds_refused; /* the user has too many descriptors still closing */
    int flags;
    int fds[OFFER_MOST_DESCRIPTORS];
    size_t fd_count;
};

/* The descriptors of a message that are safe to use. */
struct received_fds {
    int segment_fd; /* these two are -1 if absent */
    int pidfd;
    int samplers[OFFER_MOST_DESCRIPTORS];
    size_t sampler_count;
};

/* Messages that we never read may hold descriptors too. */
static void hang_up(int fd)
{
    fd_closer_begin_interrupts();
    close(fd);
    fd_closer_end_interrupts();
}

static void receive(struct listener *listener, int fd, uid_t uid, struct message *message)
{
    const bool is_full = fd_closer_is_full(listener->fd_closer, uid);
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof message->fds)];
    struct iovec data = {&message->offer, sizeof message->offer};
    struct msghdr header = {.msg_iov = &data,
                            .msg_iovlen = 1,
                            .msg_control = control,
                            .msg_controllen = is_full ? 0 : CMSG_LEN(sizeof message->fds)};
    *message = (struct message){.fds_refused = is_full, .fds = {-1, -1}};
    fd_closer_begin_interrupts();
    message->size = recvmsg(fd, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    message->would_block = message->size < 0 && errno == EAGAIN;
    fd_closer_end_interrupts();
    message->flags = header.msg_flags;
    const struct cmsghdr *rights = message->size < 0 ? NULL : CMSG_FIRSTHDR(&header);
    if (rights && rights->cmsg_level == SOL_SOCKET && rights->cmsg_type == SCM_RIGHTS) {
        message->fd_count = (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(message->fds, CMSG_DATA(rights), message->fd_count * sizeof(int));
    }
}

static bool is_offer(const struct message *message, enum offer_kind kind)
{
    return message->size == sizeof message->offer && !(message->flags & MSG_TRUNC) &&
           message->offer.magic == OFFER_MAGIC && message->offer.kind == kind;
}

/* Only a file in memory has seals. No call on such a file or on a pidfd blocks, not even close. */
static bool never_blocks(int fd)
{
    return fcntl(fd, F_GET_SEALS) >= 0 || process_is_pidfd(fd);
}

/* A rank sends a Unix socket after its perf events (offer.h). Closing that is no riskier than
 * closing the connection that brought it. */
static bool is_unix_socket(int fd)
{
    int domain;
    socklen_t size = sizeof domain;
    return getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &size) == 0 && domain == AF_UNIX;
}

static int unless_it_may_block(struct listener *listener, uid_t uid, int fd)
{
    if (fd < 0 || never_blocks(fd))
        return fd;
    fd_closer_close(listener->fd_closer, uid, fd);
    return -1;
}

static struct received_fds classify_fds(struct listener *listener, uid_t uid,
                                        const struct message *message)
{
    struct received_fds sorted = {.segment_fd = unless_it_may_block(listener, uid, message->fds[0]),
                                  .pidfd = -1};
    for (size_t i = 1; i < message->fd_count; i++) {
        const int fd = message->fds[i];
        if (i == 1 && never_blocks(fd))
            sorted.pidfd = fd;
        else if (perf_ring_is_sampler(fd))
            sorted.samplers[sorted.sampler_count++] = fd;
        else if (i == message->fd_count - 1 && is_unix_socket(fd))
            hang_up(fd);
        else
            fd_closer_close(listener->fd_closer, uid, fd);
    }
    return sorted;
}

static void close_samplers(const struct received_fds *sorted)
{
    for (size_t i = 0; i < sorted->sampler_count; i++)
        close(sorted->samplers[i]);
}

static void pass_offer(struct node_ranks *node_ranks, const struct ucred *peer,
                       const struct received_fds *sorted)
{
    struct stat segment;
    const bool has_samplers = sorted->sampler_count && fstat(sorted->segment_fd, &segment) == 0;
    node_ranks_offer(node_ranks, peer, sorted->segment_fd, sorted->pidfd);
    if (has_samplers)
        node_ranks_offer_samplers(node_ranks, peer->uid, segment.st_ino, sorted->samplers,
                                  sorted->sampler_count);
    close_samplers(sorted);
}

static const char *fault_of(const struct message *message)
{
    if (message->fds_refused)
        return "files that the user sent earlier will not close";
    if (!is_offer(message, OFFER_SEGMENT))
        return "its message is not an offer";
    return message->fds[0] < 0 && message->flags & MSG_CTRUNC ? "the agent is out of descriptors"
                                                              : "its segment is not a sealed memfd";
}

static void act_on(struct listener *listener, int fd, const struct ucred *peer,
                   const struct message *message)
{
    const struct listener_settings *settings = &listener->settings;
    const struct received_fds sorted = classify_fds(listener, peer->uid, message);
    if (is_offer(message, OFFER_SEGMENT) && sorted.segment_fd >= 0) {
        hang_up(fd);
        pass_offer(settings->node_ranks, peer, &sorted);
        return;
    }
    if (sorted.segment_fd >= 0)
        close(sorted.segment_fd);
    if (sorted.pidfd >= 0)
        close(sorted.pidfd);
    close_samplers(&sorted);
    if (is_offer(message, OFFER_HOLD) && settings->on_hold) {
        settings->on_hold(settings->context, fd);
        return;
    }
    hang_up(fd);
    if (message->size > 0)
        loss_log_refuse_rank(settings->loss_log, peer->uid, fault_of(message));
    else
        node_ranks_note_empty_connection(settings->node_ranks, peer->uid);
}

/* Frees the connection, and returns its descriptor still open. */
static int forget(struct connection *connection)
{
    const int fd = event_get_fd(connection->readable);
    LIST_REMOVE(connection, link);
    event_free(connection->readable);
    free(connection);
    return fd;
}

static void serve_idle(struct connection *connection, bool last_chance)
{
    struct listener *listener = connection->listener;
    const struct ucred peer = connection->peer;
    struct message message;
    receive(listener, event_get_fd(connection->readable), peer.uid, &message);
    if (!message.would_block || last_chance)
        act_on(listener, forget(connection), &peer, &message);
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    serve_idle(context, true);
}

static int await_offer(struct listener *listener, int fd, const struct ucred *peer,
                       struct error *err)
{
    size_t waiting = 0;
    struct connection *connection;
    LIST_FOREACH(connection, &listener->idle, link)
        waiting += connection->peer.uid == peer->uid;
    if (waiting >= listener->user_idle_limit)
        return error_set(err, "the user has %zu idle connections, which is the limit", waiting);
    connection = malloc(sizeof *connection);
    struct event *readable =
        event_new(event_get_base(listener->acceptable), fd, EV_READ, on_readable, connection);
    if (!connection || !readable) {
        event_loop_free_event(readable);
        free(connection);
        return error_set(err, "out of memory");
    }
    *connection = (struct connection){.listener = listener, .peer = *peer, .readable = readable};
    LIST_INSERT_HEAD(&listener->idle, connection, link);
    event_loop_set_timer(readable, IDLE_NS);
    return 0;
}

static void serve_new(struct listener *listener, int fd)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
        (listener->settings.on_hold && peer.uid != geteuid())) {
        hang_up(fd);
        return;
    }
    struct message message;
    struct error err;
    receive(listener, fd, peer.uid, &message);
    if (!message.would_block) {
        act_on(listener, fd, &peer, &message);
    } else if (await_offer(listener, fd, &peer, &err) != 0) {
        hang_up(fd);
        loss_log_refuse_rank(listener->settings.loss_log, peer.uid, err.text);
    }
}

static void accept_some(struct listener *listener, size_t most)
{
    for (size_t i = 0; i < most; i++) {
        const int fd = accept4(listener->socket_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0) {
            if (listener->cannot_accept)
                loss_log_line(listener->settings.loss_log, "accepting ranks again");
            listener->cannot_accept = false;
            serve_new(listener, fd);
        } else if (errno == EAGAIN) {
            return;
        } else if (errno != ECONNABORTED && errno != EINTR) {
            if (!listener->cannot_accept)
                loss_log_line(listener->settings.loss_log, "cannot accept ranks for now: %s",
                              strerror(errno));
            listener->cannot_accept = true;
            event_del(listener->acceptable);
            event_loop_set_timer(listener->pause, PAUSE_NS);
            return;
        }
    }
}

static void on_acceptable(evutil_socket_t fd, short what, void *context)
{
    struct listener *listener = context;
    (void)fd;
    if (what & EV_TIMEOUT)
        event_add(listener->acceptable, NULL);
    accept_some(listener, ACCEPTS_PER_TURN);
}

void listener_drain(struct listener *listener)
{
    for (struct connection *connection = LIST_FIRST(&listener->idle), *next; connection;
         connection = next) {
        next = LIST_NEXT(connection, link);
        serve_idle(connection, false);
    }
    accept_some(listener, SOMAXCONN + 1);
}

struct listener *listener_create(struct event_base *base, int socket_fd,
                                 const struct listener_settings *settings, struct error *err)
{
    struct listener *listener = calloc(1, sizeof *listener);
    if (!listener) {
        close(socket_fd);
        error_describe(err, "out of memory");
        return NULL;
    }
    listener->settings = *settings;
    listener->socket_fd = socket_fd;
    listener->user_idle_limit = min_u64(USER_IDLE_CONNECTIONS, event_loop_descriptor_limit() /
                                                                   DESCRIPTORS_PER_IDLE_CONNECTION);
    listener->acceptable =
        event_new(base, socket_fd, EV_READ | EV_PERSIST, on_acceptable, listener);
    listener->pause = evtimer_new(base, on_acceptable, listener);
    listener->fd_closer = fd_closer_create(err);
    if (listener->acceptable && listener->pause && listener->fd_closer &&
        evutil_make_socket_nonblocking(socket_fd) == 0 &&
        event_add(listener->acceptable, NULL) == 0)
        return listener;
    error_describe(err, "cannot watch the socket: %s", strerror(errno));
    listener_destroy(listener);
    return NULL;
}

void listener_destroy(struct listener *listener)
{
    if (!listener)
        return;
    for (struct connection *connection = LIST_FIRST(&listener->idle), *next; connection;
         connection = next) {
        next = LIST_NEXT(connection, link);
        hang_up(forget(connection));
    }
    event_loop_free_event(listener->acceptable);
    event_loop_free_event(listener->pause);
    hang_up(listener->socket_fd);
    fd_closer_destroy(listener->fd_closer);
    free(listener);
}
