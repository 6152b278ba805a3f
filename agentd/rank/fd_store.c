/* A rank's two descriptors share one name, rank.UID.PID.INODE, which carries what the kernel said
 * of the peer. They may come back in any order, and only the segment has seals. */
#include "agentd/rank/fd_store.h"

#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <systemd/sd-daemon.h>

#define PREFIX "rank."

struct legacy {
    char **names;
    int count;
    int socket_fd;
    int next;
};

struct depot_ticket depot_ticket_for(uid_t uid, pid_t pid, ino_t inode)
{
    struct depot_ticket ticket;
    snprintf(ticket.name, sizeof ticket.name, PREFIX "%u.%d.%ju", uid, pid, (uintmax_t)inode);
    return ticket;
}

void depot_keep(const struct depot_ticket *ticket, int segment_fd, int pidfd)
{
    /* Unless told not to poll, systemd drops a pidfd whose process has gone. */
    char message[128];
    snprintf(message, sizeof message, "FDSTORE=1\nFDPOLL=0\nFDNAME=%s", ticket->name);
    sd_pid_notify_with_fds(0, false, message, (const int[]){segment_fd, pidfd}, pidfd < 0 ? 1 : 2);
}

void depot_drop(struct depot_ticket *ticket)
{
    if (*ticket->name)
        sd_notifyf(false, "FDSTOREREMOVE=1\nFDNAME=%s", ticket->name);
    *ticket->name = '\0';
}

static bool is_of_rank(const char *name)
{
    return strncmp(name, PREFIX, strlen(PREFIX)) == 0;
}

static int find_socket(struct legacy *legacy, struct error *err)
{
    if (legacy->count < 0)
        return error_set(err, "cannot take the socket in LISTEN_FDS: %s", strerror(-legacy->count));
    for (int i = 0; i < legacy->count; i++) {
        const int fd = SD_LISTEN_FDS_START + i;
        if (is_of_rank(legacy->names[i]))
            continue;
        if (legacy->socket_fd >= 0 || sd_is_socket(fd, AF_UNIX, SOCK_SEQPACKET, 1) <= 0)
            return error_set(err, "LISTEN_FDS must pass one listening Unix socket of type "
                                  "SOCK_SEQPACKET (ListenSequentialPacket= in a systemd unit)");
        legacy->socket_fd = fd;
    }
    return 0;
}

struct legacy *legacy_create(struct error *err)
{
    struct legacy *legacy = malloc(sizeof *legacy);
    if (!legacy) {
        error_describe(err, "out of memory");
        return NULL;
    }
    *legacy = (struct legacy){.socket_fd = -1};
    legacy->count = sd_listen_fds_with_names(true, &legacy->names);
    if (find_socket(legacy, err) == 0)
        return legacy;
    legacy_destroy(legacy);
    return NULL;
}

void legacy_destroy(struct legacy *legacy)
{
    if (!legacy)
        return;
    for (int i = 0; i < legacy->count; i++)
        free(legacy->names[i]);
    free(legacy->names);
    free(legacy);
}

int legacy_socket(const struct legacy *legacy)
{
    return legacy->socket_fd;
}

static int pidfd_beside(const struct legacy *legacy, int segment)
{
    for (int i = 0; i < legacy->count; i++)
        if (i != segment && strcmp(legacy->names[i], legacy->names[segment]) == 0) {
            *legacy->names[i] = '\0';
            return SD_LISTEN_FDS_START + i;
        }
    return -1;
}

bool legacy_next_rank(struct legacy *legacy, struct deposit *deposit)
{
    while (legacy->next < legacy->count) {
        const int i = legacy->next++;
        char *name = legacy->names[i];
        if (!is_of_rank(name) || fcntl(SD_LISTEN_FDS_START + i, F_GET_SEALS) < 0)
            continue;
        char *rest;
        *deposit = (struct deposit){.peer.uid = (uid_t)strtoul(name + strlen(PREFIX), &rest, 10),
                                    .segment_fd = SD_LISTEN_FDS_START + i,
                                    .pidfd = pidfd_beside(legacy, i)};
        deposit->peer.pid = *rest ? (pid_t)strtol(rest + 1, NULL, 10) : 0;
        snprintf(deposit->ticket.name, sizeof deposit->ticket.name, "%s", name);
        *name = '\0';
        return true;
    }
    return false;
}
