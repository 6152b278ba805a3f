#include "aggregatord/http/connection_limit.h"

#include <netinet/in.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

/* A user on the Unix socket, a host on the network. */
struct party {
    unsigned char bytes[sizeof(struct in6_addr)];
};

struct seat {
    int fd;
    struct party party;
    size_t later; /* how many newer seats the party has */
};

struct lobby {
    pthread_mutex_t lock;
    size_t count;
    size_t capacity;
    struct seat seats[]; /* oldest first */
};

struct lobby *lobby_create(size_t seats, struct error *err)
{
    struct lobby *lobby = malloc(sizeof *lobby + (seats + 1) * sizeof *lobby->seats);
    if (lobby)
        *lobby = (struct lobby){.lock = PTHREAD_MUTEX_INITIALIZER, .capacity = seats};
    else
        error_describe(err, "out of memory");
    return lobby;
}

void lobby_destroy(struct lobby *lobby)
{
    free(lobby);
}

static struct party party_of(int fd)
{
    struct party party = {0};
    struct sockaddr_storage peer = {0};
    struct ucred user;
    getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){sizeof peer});
    if (peer.ss_family == AF_INET)
        memcpy(party.bytes, &((struct sockaddr_in *)&peer)->sin_addr, sizeof(struct in_addr));
    else if (peer.ss_family == AF_INET6)
        memcpy(party.bytes, &((struct sockaddr_in6 *)&peer)->sin6_addr, sizeof(struct in6_addr));
    else if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &user, &(socklen_t){sizeof user}) == 0)
        memcpy(party.bytes, &user.uid, sizeof user.uid);
    return party;
}

static bool same_party(const struct seat *a, const struct seat *b)
{
    return memcmp(&a->party, &b->party, sizeof a->party) == 0;
}

static void vacate(struct lobby *lobby, struct seat *seat)
{
    for (struct seat *older = lobby->seats; older < seat; older++)
        older->later -= same_party(older, seat);
    lobby->count--;
    memmove(seat, seat + 1, (size_t)(lobby->seats + lobby->count - seat) * sizeof *seat);
}

bool lobby_enter(struct lobby *lobby, int fd)
{
    const struct seat newcomer = {.fd = fd, .party = party_of(fd)};
    pthread_mutex_lock(&lobby->lock);
    struct seat *greediest = lobby->seats;
    for (struct seat *seat = lobby->seats; seat < lobby->seats + lobby->count; seat++) {
        seat->later += same_party(seat, &newcomer);
        if (seat->later > greediest->later)
            greediest = seat;
    }
    lobby->seats[lobby->count++] = newcomer;
    const bool overfull = lobby->count > lobby->capacity;
    if (overfull) {
        shutdown(greediest->fd, SHUT_RDWR);
        vacate(lobby, greediest);
    }
    pthread_mutex_unlock(&lobby->lock);
    return overfull;
}

void lobby_leave(struct lobby *lobby, int fd)
{
    pthread_mutex_lock(&lobby->lock);
    for (size_t i = 0; i < lobby->count; i++)
        if (lobby->seats[i].fd == fd) {
            vacate(lobby, &lobby->seats[i]);
            break;
        }
    pthread_mutex_unlock(&lobby->lock);
}
