/* fd_closer.h - gets rid of the descriptors that users send, without waiting for them. Closing a
 * file of FUSE or NFS waits for its server, and the last use of a socket may linger. */
#pragma once

#include "common/error.h"

#include <stdbool.h>
#include <sys/types.h>

struct fd_closer;

/* Takes over SIGALRM. */
struct fd_closer *fd_closer_create(struct error *err);
void fd_closer_destroy(struct fd_closer *fd_closer);

/* Closes the descriptor on another thread. */
void fd_closer_close(struct fd_closer *fd_closer, uid_t uid, int fd);

/* Whether so many of the user's descriptors are still closing that we accept no more. */
bool fd_closer_is_full(struct fd_closer *fd_closer, uid_t uid);

/* Between these two, SIGALRM interrupts system calls. They go around recvmsg and the closing of a
 * connection, in which the kernel may itself drop descriptors that we never took. That does not
 * wait for a file's server, and a signal ends any wait for SO_LINGER. */
void fd_closer_begin_interrupts(void);
void fd_closer_end_interrupts(void);
