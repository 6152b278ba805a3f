/* The agent's socket: any messages with any descriptors, on connections that close or linger.
 * Afterwards a sound offer is still taken, and no descriptor is left open. */
#include "proto/offer.h"
#include "agentd/attach/listener.h"
#include "common/address.h"
#include "tests/fuzz/support/clock.h"
#include "tests/fuzz/support/node.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MOST_CONNECTIONS = 8, MOST_DESCRIPTORS = 4, WORLD_SIZE = 256, DESCRIPTORS_SEARCHED = 128 };

static int segment_of(uint32_t rank, bool sealed)
{
    const struct forged forged = node_forge(rank, WORLD_SIZE, sealed);
    const int fd = dup(forged.fd);
    node_discard(forged);
    return fd;
}

static int some_descriptor(int connection, struct input *input)
{
    enum { SEGMENT, UNSEALED, DEAD, DEVICE, FOLDER, ITSELF, KINDS };
    const size_t kind = input_below(input, KINDS);
    if (kind == SEGMENT || kind == UNSEALED)
        return segment_of((uint32_t)input_below(input, WORLD_SIZE - 1), kind == SEGMENT);
    if (kind == DEVICE || kind == FOLDER)
        return open(kind == DEVICE ? "/dev/null" : fuzz_scratch(), O_RDONLY);
    return kind == DEAD ? node_dead_pidfd() : dup(connection);
}

/* Takes the descriptors. The agent may have hung up already. */
static void send_message(int connection, struct input message, const int *fds, size_t count)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(MOST_DESCRIPTORS * sizeof *fds)] = {0};
    const struct msghdr header = {.msg_iov = &(struct iovec){(void *)message.bytes, message.size},
                                  .msg_iovlen = 1,
                                  .msg_control = control,
                                  .msg_controllen = count ? CMSG_SPACE(count * sizeof *fds) : 0};
    struct cmsghdr *rights = (struct cmsghdr *)control;
    *rights = (struct cmsghdr){CMSG_LEN(count * sizeof *fds), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), fds, count * sizeof *fds);
    sendmsg(connection, &header, MSG_NOSIGNAL | MSG_DONTWAIT);
    for (size_t i = 0; i < count; i++)
        close(fds[i]);
}

static void send_anything(int connection, struct input *input)
{
    const struct offer offer = {OFFER_MAGIC, (uint32_t)input_below(input, OFFER_RELEASE + 2)};
    const struct input message = input_below(input, 4) == 3
                                     ? input_piece(input)
                                     : (struct input){(const uint8_t *)&offer, sizeof offer};
    int fds[MOST_DESCRIPTORS];
    const size_t count = input_below(input, MOST_DESCRIPTORS + 1);
    for (size_t i = 0; i < count; i++)
        fds[i] = some_descriptor(connection, input);
    send_message(connection, message, fds, count);
}

static int connect_to(const char *path)
{
    struct sockaddr_un address;
    const socklen_t size = address_of_path(path, &address);
    const int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    REQUIRE(connect(fd, (struct sockaddr *)&address, size) == 0, "cannot connect to %s", path);
    return fd;
}

static void pester(struct listener *listener, const char *path, int *connections,
                   struct input *input)
{
    enum { CONNECT, SEND, HANG_UP, ACTIONS };
    int *connection = &connections[input_below(input, MOST_CONNECTIONS)];
    const size_t action = input_below(input, ACTIONS);
    if (*connection < 0)
        *connection = connect_to(path);
    if (action != CONNECT)
        send_anything(*connection, input);
    if (action == HANG_UP) {
        close(*connection);
        *connection = -1;
    }
    listener_drain(listener);
}

static void check_sound_offer(struct node *node, struct listener *listener, const char *path)
{
    const uint32_t before = node_ranks_census(node->node_ranks).ranks_seen;
    const struct offer offer = {OFFER_MAGIC, OFFER_SEGMENT};
    const int connection = connect_to(path);
    send_message(connection, (struct input){(const uint8_t *)&offer, sizeof offer},
                 &(int){segment_of(WORLD_SIZE - 1, true)}, 1);
    close(connection);
    listener_drain(listener);
    node_ranks_settle(node->node_ranks, PART_DETAIL_NOW);
    REQUIRE(node_ranks_census(node->node_ranks).ranks_seen == before + 1 && node->records > 0, "%s",
            node->loss_log.latest.text);
}

static size_t open_descriptors(void)
{
    size_t count = 0;
    for (int fd = 0; fd < DESCRIPTORS_SEARCHED; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    close(node_dead_pidfd());
    const size_t descriptors = open_descriptors();
    struct node node;
    struct error err;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/agent.sock", fuzz_scratch());
    fuzz_clock_reset();
    node_start(&node);
    const int socket_fd = address_listen_path(path, SOCK_SEQPACKET, 0600, &err);
    const struct listener_settings settings = {.node_ranks = node.node_ranks,
                                               .loss_log = &node.loss_log};
    struct listener *listener =
        socket_fd < 0 ? NULL : listener_create(node.base, socket_fd, &settings, &err);
    REQUIRE(listener, "%s", err.text);

    int connections[MOST_CONNECTIONS];
    memset(connections, -1, sizeof connections);
    for (struct input input = {data, size}; input.size > 0;)
        pester(listener, path, connections, &input);
    check_sound_offer(&node, listener, path);

    for (size_t i = 0; i < MOST_CONNECTIONS; i++)
        if (connections[i] >= 0)
            close(connections[i]);
    listener_destroy(listener);
    node_stop(&node);
    unlink(path);
    REQUIRE(open_descriptors() == descriptors, "%zu, not %zu", open_descriptors(), descriptors);
    return 0;
}
