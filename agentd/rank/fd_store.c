/* fd_store.c - a rank's two descriptors share one name, rank.UID.PID.INODE, which carries what the
 * kernel said of the peer. They may come back in any order, and only the segment has seals. */
#include "agentd/rank/fd_store.h"

#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#define PREFIX "rank."

struct fd_store_name fd_store_name_for(uid_t uid, pid_t pid, ino_t inode)
{
    struct fd_store_name stored_as;
    snprintf(stored_as.name, sizeof stored_as.name, PREFIX "%u.%d.%ju", uid, pid, (uintmax_t)inode);
    return stored_as;
}

void fd_store_add(const struct fd_store_name *stored_as, int segment_fd, int pidfd)
{
    /* Unless told not to poll, systemd drops a pidfd whose process has gone. */
    char message[128];
    snprintf(message, sizeof message, "FDSTORE=1\nFDPOLL=0\nFDNAME=%s", stored_as->name);
    sd_pid_notify_with_fds(0, false, message, (const int[]){segment_fd, pidfd}, pidfd < 0 ? 1 : 2);
}

void fd_store_remove(struct fd_store_name *stored_as)
{
    if (*stored_as->name)
        sd_notifyf(false, "FDSTOREREMOVE=1\nFDNAME=%s", stored_as->name);
    *stored_as->name = '\0';
}

static bool is_of_rank(const char *name)
{
    return strncmp(name, PREFIX, strlen(PREFIX)) == 0;
}

int inherited_fds_read(struct inherited_fds *inherited, struct error *err)
{
    *inherited = (struct inherited_fds){.socket_fd = -1};
    inherited->count = sd_listen_fds_with_names(true, &inherited->names);
    if (inherited->count < 0)
        return error_set(err, "cannot take the socket in LISTEN_FDS: %s",
                         strerror(-inherited->count));
    for (int i = 0; i < inherited->count; i++) {
        const int fd = SD_LISTEN_FDS_START + i;
        if (is_of_rank(inherited->names[i]))
            continue;
        if (inherited->socket_fd >= 0 || sd_is_socket(fd, AF_UNIX, SOCK_SEQPACKET, 1) <= 0)
            return error_set(err, "LISTEN_FDS must pass one listening Unix socket of type "
                                  "SOCK_SEQPACKET (ListenSequentialPacket= in a systemd unit)");
        inherited->socket_fd = fd;
    }
    return 0;
}

void inherited_fds_clear(struct inherited_fds *inherited)
{
    for (int i = 0; i < inherited->count; i++)
        free(inherited->names[i]);
    free(inherited->names);
}

void rank_fds_close(const struct rank_fds *fds)
{
    close(fds->segment_fd);
    if (fds->pidfd >= 0)
        close(fds->pidfd);
}

static int pidfd_beside(const struct inherited_fds *inherited, int segment)
{
    for (int i = 0; i < inherited->count; i++)
        if (i != segment && strcmp(inherited->names[i], inherited->names[segment]) == 0) {
            *inherited->names[i] = '\0';
            return SD_LISTEN_FDS_START + i;
        }
    return -1;
}

bool inherited_fds_next_rank(struct inherited_fds *inherited, struct rank_fds *fds)
{
    while (inherited->next < inherited->count) {
        const int i = inherited->next++;
        char *name = inherited->names[i];
        if (!is_of_rank(name) || fcntl(SD_LISTEN_FDS_START + i, F_GET_SEALS) < 0)
            continue;
        char *rest;
        *fds = (struct rank_fds){.peer.uid = (uid_t)strtoul(name + strlen(PREFIX), &rest, 10),
                                 .segment_fd = SD_LISTEN_FDS_START + i,
                                 .pidfd = pidfd_beside(inherited, i)};
        fds->peer.pid = *rest ? (pid_t)strtol(rest + 1, NULL, 10) : 0;
        snprintf(fds->stored_as.name, sizeof fds->stored_as.name, "%s", name);
        *name = '\0';
        return true;
    }
    return false;
}
