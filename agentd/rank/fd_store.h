/* fd_store.h - systemd's descriptor store holds each rank's segment and pidfd, so that a restart or
 * a crash of the agent loses no rank, not even one that is stuck in a call or dies meanwhile. With
 * no service manager, keeping and dropping do nothing. */
#pragma once

#include "common/error.h"

#include <stdbool.h>
#include <sys/socket.h>

struct fd_store_name {
    char name[64]; /* empty once dropped */
};

struct fd_store_name fd_store_name_for(uid_t uid, pid_t pid, ino_t inode);

/* The descriptors stay the caller's. `pidfd` may be -1. */
void fd_store_add(const struct fd_store_name *stored_as, int segment_fd, int pidfd);
void fd_store_remove(struct fd_store_name *stored_as);

/* What the service manager, or the launcher of a private agent, passed to this process. */
struct inherited_fds {
    int socket_fd; /* the listening socket, or -1; it is the caller's */
    char **names;
    int count;
    int next;
};

/* They need inherited_fds_clear even if this fails. */
int inherited_fds_read(struct inherited_fds *inherited, struct error *err);
void inherited_fds_clear(struct inherited_fds *inherited);

/* What an offer brings, or the store gives back. */
struct rank_fds {
    struct fd_store_name stored_as;
    struct ucred peer;
    int segment_fd;
    int pidfd; /* may be -1 */
};

void rank_fds_close(const struct rank_fds *fds);

/* Hands over the next rank of an earlier agent. False when there are no more. */
bool inherited_fds_next_rank(struct inherited_fds *inherited, struct rank_fds *fds);
