/* dialer.c - getaddrinfo alone follows the site's name service, and it can block for minutes. So it
 * runs in a thread that shares nothing with us and sends its answer through a socket pair. */
#include "agentd/deliver/dialer.h"

#include "agentd/base/event_loop.h"
#include "common/units.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CONNECT_NS (10 * NS_PER_S)

enum { MOST_ENDPOINTS = 8 };

struct endpoints {
    int status; /* of getaddrinfo */
    size_t count;
    struct endpoint {
        struct sockaddr_storage address;
        socklen_t size;
    } list[MOST_ENDPOINTS];
};

struct question {
    struct address address;
    int answer_fd;
};

struct dialer {
    struct event_base *base;
    dialer_done *done;
    void *context;
    int fd; /* what `ready` waits on: the resolver's answer, then a connection */
    struct event *ready;
    struct endpoints endpoints;
    size_t tried;
};

static void *resolve(void *context)
{
    struct question *question = context;
    char port[8];
    snprintf(port, sizeof port, "%u", question->address.port);
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found = NULL;
    struct endpoints answer = {.status = getaddrinfo(question->address.host, port, &hints, &found)};
    for (const struct addrinfo *one = found; one && answer.count < MOST_ENDPOINTS;
         one = one->ai_next) {
        struct endpoint *endpoint = &answer.list[answer.count++];
        memcpy(&endpoint->address, one->ai_addr, one->ai_addrlen);
        endpoint->size = one->ai_addrlen;
    }
    if (found)
        freeaddrinfo(found);
    /* If the send fails, the dialer is gone, or will see the socket close. */
    send(question->answer_fd, &answer, sizeof answer, MSG_NOSIGNAL);
    close(question->answer_fd);
    free(question);
    return NULL;
}

static void hang_up(struct dialer *dialer)
{
    event_loop_free_event(dialer->ready);
    if (dialer->fd >= 0)
        close(dialer->fd);
    dialer->ready = NULL;
    dialer->fd = -1;
}

static void on_connected(evutil_socket_t fd, short what, void *context);

static int start_connecting(struct dialer *dialer, const struct endpoint *endpoint)
{
    const int family = endpoint->address.ss_family, on = 1;
    dialer->fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (dialer->fd < 0 || (family != AF_UNIX &&
                           setsockopt(dialer->fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0))
        return -1;
    if (connect(dialer->fd, (const struct sockaddr *)&endpoint->address, endpoint->size) != 0 &&
        errno != EINPROGRESS)
        return -1;
    dialer->ready = event_new(dialer->base, dialer->fd, EV_WRITE, on_connected, dialer);
    if (!dialer->ready)
        return -1;
    event_loop_set_timer(dialer->ready, CONNECT_NS);
    return 0;
}

/* Returns 0, or why the last endpoint failed, which is `cause` if none is left. */
static int try_next(struct dialer *dialer, int cause)
{
    while (dialer->tried < dialer->endpoints.count) {
        hang_up(dialer);
        if (start_connecting(dialer, &dialer->endpoints.list[dialer->tried++]) == 0)
            return 0;
        cause = errno;
    }
    return cause;
}

static void try_next_or_fail(struct dialer *dialer, int cause)
{
    cause = try_next(dialer, cause);
    if (cause != 0)
        dialer->done(dialer->context, -1, strerror(cause));
}

static void on_connected(evutil_socket_t fd, short what, void *context)
{
    struct dialer *dialer = context;
    int cause = ETIMEDOUT;
    socklen_t size = sizeof cause;
    if ((what & EV_WRITE) && getsockopt(fd, SOL_SOCKET, SO_ERROR, &cause, &size) != 0)
        cause = errno;
    if (cause != 0) {
        try_next_or_fail(dialer, cause);
        return;
    }
    dialer->fd = -1;
    dialer->done(dialer->context, fd, NULL);
}

static void on_resolved(evutil_socket_t fd, short what, void *context)
{
    struct dialer *dialer = context;
    struct endpoints *endpoints = &dialer->endpoints;
    (void)what;
    if (recv(fd, endpoints, sizeof *endpoints, 0) != sizeof *endpoints)
        endpoints->status = EAI_FAIL;
    if (endpoints->status != 0)
        dialer->done(dialer->context, -1, gai_strerror(endpoints->status));
    else
        try_next_or_fail(dialer, EHOSTUNREACH);
}

/* Returns 0 or an errno. */
static int start_resolving(struct dialer *dialer, const struct address *address)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) != 0)
        return errno;
    dialer->fd = pair[0];
    dialer->ready = event_new(dialer->base, dialer->fd, EV_READ, on_resolved, dialer);
    struct question *question = malloc(sizeof *question);
    int cause = ENOMEM;
    if (question && dialer->ready && event_add(dialer->ready, NULL) == 0) {
        *question = (struct question){*address, pair[1]};
        pthread_t thread;
        cause = pthread_create(&thread, NULL, resolve, question);
        if (cause == 0)
            return pthread_detach(thread);
    }
    close(pair[1]);
    free(question);
    return cause;
}

static int start_locally(struct dialer *dialer, const char *path)
{
    struct endpoint *endpoint = &dialer->endpoints.list[dialer->endpoints.count++];
    endpoint->size = address_of_path(path, (struct sockaddr_un *)&endpoint->address);
    return try_next(dialer, 0);
}

struct dialer *dialer_create(struct event_base *base, const struct address *address,
                             dialer_done *done, void *context, struct error *err)
{
    struct dialer *dialer = malloc(sizeof *dialer);
    int cause = ENOMEM;
    if (dialer) {
        *dialer = (struct dialer){.base = base, .done = done, .context = context, .fd = -1};
        cause = address->is_unix ? start_locally(dialer, address->path)
                                 : start_resolving(dialer, address);
    }
    if (cause == 0)
        return dialer;
    error_describe(err, "%s", strerror(cause));
    dialer_destroy(dialer);
    return NULL;
}

void dialer_destroy(struct dialer *dialer)
{
    if (dialer)
        hang_up(dialer);
    free(dialer);
}
