/* pmi_socket.c - the proxy answers our request from its own memory, in any state and whichever
 * version of PMI follows. There is no timeout: MPI would take an unread answer for the reply to its
 * own first request, and MPI_Init would wait for a stalled proxy just as long. */
#include "client/launch/pmi_socket.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

/* The peer of a socket pair is the process that made it. */
static bool leads_to(int fd, pid_t proxy)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.pid == proxy;
}

static bool read_byte(int fd, char *byte)
{
    ssize_t length;
    while ((length = recv(fd, byte, 1, 0)) < 0 && (errno == EINTR || errno == EAGAIN))
        poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, -1);
    return length == 1;
}

bool pmi_socket_ask_world(pid_t proxy, char *line, size_t size)
{
    static const char question[] = "cmd=get_my_kvsname\n";
    const char *number = getenv("PMI_FD");
    const int fd = number ? (int)strtol(number, NULL, 10) : -1;
    if (!leads_to(fd, proxy) ||
        TEMP_FAILURE_RETRY(send(fd, question, sizeof question - 1, MSG_NOSIGNAL)) < 0)
        return false;
    size_t length = 0;
    char byte = '\0';
    while (read_byte(fd, &byte) && byte != '\n')
        if (length + 1 < size)
            line[length++] = byte;
    line[length] = '\0';
    return byte == '\n';
}
