#include "client/hook/segment/offer.h"

#include "client/hook/base/procfs.h"
#include "client/hook/base/timebase.h"
#include "client/preload/loader_lock.h"
#include "common/address.h"
#include "proto/offer.h"

#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { STALE_MS = 2 * SEGMENT_RENEW_S * 1000, FIRST_DELAY_MS = 500, DOUBLINGS = 6 };
enum { DESCRIPTOR_LIMIT_SHARE = 3, MOST_RESERVATIONS = 1024 };

/* A Unix socket that does not block connects at once, or fails if the agent's queue is full. */
static int connect_to_agent(const char *name)
{
    struct sockaddr_un address;
    const socklen_t size = address_of_path(name, &address);
    int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (connection < 0)
        return -1;
    if (connect(connection, (const struct sockaddr *)&address, size) == 0 &&
        (name[0] != '@' || address_peer_is_our_user(connection)))
        return connection;
    close(connection);
    return -1;
}

/* A failure needs no handling: the segment goes unrenewed, and is offered again. */
static bool send_offer(int connection, const int *descriptors, size_t count)
{
    const size_t bytes = count * sizeof(int);
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(OFFER_MOST_DESCRIPTORS * sizeof(int))] = {0};
    struct offer offer = {.magic = OFFER_MAGIC, .kind = OFFER_SEGMENT};
    struct iovec body = {.iov_base = &offer, .iov_len = sizeof offer};
    struct msghdr message = {.msg_iov = &body,
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = CMSG_SPACE(bytes)};
    struct cmsghdr *rights = (struct cmsghdr *)control;
    *rights = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(bytes), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), descriptors, bytes);
    return sendmsg(connection, &message, MSG_NOSIGNAL) > 0;
}

struct caps_policy offer_read_policy(const char *socket)
{
    char path[sizeof(struct sockaddr_un) + sizeof OFFER_POLICY_SUFFIX];
    snprintf(path, sizeof path, "%s" OFFER_POLICY_SUFFIX, socket);
    int fd = socket[0] == '@' ? -1 : open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return (struct caps_policy){0};
    struct offer_policy file;
    bool sound = read(fd, &file, sizeof file) == sizeof file && file.magic == OFFER_MAGIC &&
                 file.version == SEGMENT_VERSION;
    close(fd);
    return sound ? file.policy : (struct caps_policy){0};
}

/* Returns 0 or an errno. Ranks begin at different places, so that few look far. */
static int bind_any_place(int reservation, size_t places)
{
    const size_t first = (size_t)getpid();
    const uid_t user = getuid();
    for (size_t i = 0; i < places; i++) {
        char name[sizeof(struct sockaddr_un)];
        snprintf(name, sizeof name, "@mpiwatch-samplers-%u-%zu", user, (first + i) % places);
        struct sockaddr_un address;
        const socklen_t size = address_of_path(name, &address);
        if (bind(reservation, (const struct sockaddr *)&address, size) == 0)
            return 0;
        if (errno != EADDRINUSE)
            break;
    }
    return errno;
}

static size_t places_for(size_t samplers)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    const rlim_t places =
        limit.rlim_cur / DESCRIPTOR_LIMIT_SHARE / (samplers + OFFER_OTHER_DESCRIPTORS);
    return places < 1 ? 1 : places < MOST_RESERVATIONS ? places : MOST_RESERVATIONS;
}

/* A reservation is a socket that is bound to one of a few abstract names. It keeps the name while
 * it is in flight, and cannot outlast the message and the rank. */
bool offer_reserve(size_t count, unsigned wait_ms, int *reservation)
{
    *reservation = procfs_above_streams(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (*reservation < 0)
        return true;
    const size_t places = places_for(count);
    const uint64_t until_ns = clock_ns(CLOCK_MONOTONIC) + wait_ms * NS_PER_MS;
    int error;
    while ((error = bind_any_place(*reservation, places)) == EADDRINUSE &&
           clock_ns(CLOCK_MONOTONIC) < until_ns)
        nanosleep(&(struct timespec){.tv_nsec = NS_PER_MS}, NULL);
    if (error) {
        close(*reservation);
        *reservation = -1;
    }
    return error != EADDRINUSE;
}

static int is_valgrinds(struct dl_phdr_info *loaded, size_t size, void *context)
{
    (void)size;
    (void)context;
    return strstr(loaded->dlpi_name, "/vgpreload_core-") != NULL;
}

/* Valgrind 3.19 does not know the call, and says so in the program's output. Without a pidfd the
 * agent follows the rank by its pid. */
static int open_pidfd(void)
{
    LOADER_LOCK(is_held);
    return !is_held || dl_iterate_phdr(is_valgrinds, NULL)
               ? -1
               : (int)syscall(SYS_pidfd_open, getpid(), 0);
}

bool offer_send_with(struct offer_sender *sender, uint64_t now_ticks, const int *samplers,
                     size_t count, int reservation)
{
    sender->offered_ticks = now_ticks;
    int memfd = memory_file_descriptor(sender->file);
    int connection = memfd < 0 ? -1 : connect_to_agent(sender->socket);
    if (connection < 0)
        return false;
    const int pidfd = open_pidfd();
    int descriptors[OFFER_MOST_DESCRIPTORS] = {memfd, pidfd};
    const size_t own = pidfd < 0 ? 1 : 2;
    size_t total = own;
    for (size_t i = 0; i < count; i++)
        descriptors[total++] = samplers[i];
    if (reservation >= 0)
        descriptors[total++] = reservation;
    const bool sent = send_offer(connection, descriptors, total);
    if (!sent && total > own)
        send_offer(connection, descriptors, own);
    if (pidfd >= 0)
        close(pidfd);
    close(connection);
    return sent;
}

void offer_send(struct offer_sender *sender, uint64_t now_ticks)
{
    offer_send_with(sender, now_ticks, NULL, 0, -1);
}

void offer_repeat(struct offer_sender *sender, uint64_t now_ticks)
{
    uint64_t renewed = LOAD_RELAXED(sender->file->segment->control.attached_ticks);
    if (renewed && now_ticks < renewed + STALE_MS * timebase.ticks_per_ms) {
        sender->unanswered = 0;
        return;
    }
    uint64_t delay_ms = (uint64_t)FIRST_DELAY_MS << sender->unanswered;
    if (now_ticks < sender->offered_ticks + delay_ms * timebase.ticks_per_ms)
        return;
    sender->unanswered += sender->unanswered < DOUBLINGS;
    offer_send(sender, now_ticks);
}
