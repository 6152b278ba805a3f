/* fd_store.h - systemd's descriptor store holds each rank's segment and pidfd, so that a restart or
 * a crash of the agent loses no rank, not even one that is stuck in a call or dies meanwhile. With
 * no service manager, keeping and dropping do nothing. */
#pragma once

#include "common/error.h"

#include <stdbool.h>
#include <sys/socket.h>

struct depot_ticket {
    char name[64]; /* empty once dropped */
};

struct depot_ticket depot_ticket_for(uid_t uid, pid_t pid, ino_t inode);

/* The descriptors stay the caller's. `pidfd` may be -1. */
void depot_keep(const struct depot_ticket *ticket, int segment_fd, int pidfd);
void depot_drop(struct depot_ticket *ticket);

/* What the service manager, or the launcher of a private agent, passed to this process. */
struct legacy;

struct legacy *legacy_create(struct error *err);
void legacy_destroy(struct legacy *legacy);

/* The listening socket, or -1. It is the caller's. */
int legacy_socket(const struct legacy *legacy);

struct deposit {
    struct depot_ticket ticket;
    struct ucred peer;
    int segment_fd;
    int pidfd;
};

/* Hands over the next rank of an earlier agent. False when there are no more. */
bool legacy_next_rank(struct legacy *legacy, struct deposit *deposit);
