#include "aggregatord/http/connection_limit.h"

#include <netinet/in.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

/* Who connects: a uid on the Unix socket, an IP address on the network. */
struct peer {
    unsigned char bytes[sizeof(struct in6_addr)];
};

struct connection {
    int fd;
    struct peer peer;
    size_t later; /* how many newer connections the same peer has */
};

struct connection_limit {
    pthread_mutex_t lock;
    size_t count;
    size_t capacity;
    struct connection connections[]; /* oldest first */
};

struct connection_limit *connection_limit_create(size_t capacity, struct error *err)
{
    struct connection_limit *limit =
        malloc(sizeof *limit + (capacity + 1) * sizeof *limit->connections);
    if (limit)
        *limit = (struct connection_limit){.lock = PTHREAD_MUTEX_INITIALIZER, .capacity = capacity};
    else
        error_describe(err, "out of memory");
    return limit;
}

void connection_limit_destroy(struct connection_limit *limit)
{
    free(limit);
}

static struct peer peer_of(int fd)
{
    struct peer peer = {0};
    struct sockaddr_storage address = {0};
    struct ucred user;
    getpeername(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    if (address.ss_family == AF_INET)
        memcpy(peer.bytes, &((struct sockaddr_in *)&address)->sin_addr, sizeof(struct in_addr));
    else if (address.ss_family == AF_INET6)
        memcpy(peer.bytes, &((struct sockaddr_in6 *)&address)->sin6_addr, sizeof(struct in6_addr));
    else if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &user, &(socklen_t){sizeof user}) == 0)
        memcpy(peer.bytes, &user.uid, sizeof user.uid);
    return peer;
}

static bool same_peer(const struct connection *a, const struct connection *b)
{
    return memcmp(&a->peer, &b->peer, sizeof a->peer) == 0;
}

static void forget(struct connection_limit *limit, struct connection *connection)
{
    for (struct connection *older = limit->connections; older < connection; older++)
        older->later -= same_peer(older, connection);
    limit->count--;
    memmove(connection, connection + 1,
            (size_t)(limit->connections + limit->count - connection) * sizeof *connection);
}

bool connection_limit_add(struct connection_limit *limit, int fd)
{
    const struct connection added = {.fd = fd, .peer = peer_of(fd)};
    pthread_mutex_lock(&limit->lock);
    struct connection *victim = limit->connections;
    for (struct connection *connection = limit->connections;
         connection < limit->connections + limit->count; connection++) {
        connection->later += same_peer(connection, &added);
        if (connection->later > victim->later)
            victim = connection;
    }
    limit->connections[limit->count++] = added;
    const bool overfull = limit->count > limit->capacity;
    if (overfull) {
        shutdown(victim->fd, SHUT_RDWR);
        forget(limit, victim);
    }
    pthread_mutex_unlock(&limit->lock);
    return overfull;
}

void connection_limit_remove(struct connection_limit *limit, int fd)
{
    pthread_mutex_lock(&limit->lock);
    for (size_t i = 0; i < limit->count; i++)
        if (limit->connections[i].fd == fd) {
            forget(limit, &limit->connections[i]);
            break;
        }
    pthread_mutex_unlock(&limit->lock);
}
