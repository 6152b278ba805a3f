/* fd_closer.h - gets rid of the descriptors that users send, without waiting for them. Closing a
 * file of FUSE or NFS waits for its server, and the last use of a socket may linger. */
#pragma once

#include "common/error.h"

#include <stdbool.h>
#include <sys/types.h>

struct disposal;

/* Takes over SIGALRM. */
struct disposal *disposal_create(struct error *err);
void disposal_destroy(struct disposal *disposal);

/* Closes it on another thread. */
void disposal_close(struct disposal *disposal, uid_t uid, int fd);

/* So many of the user's descriptors are still closing that no more may be taken from them. */
bool disposal_is_clogged(struct disposal *disposal, uid_t uid);

/* Between these two, SIGALRM interrupts system calls. They go around recvmsg and the closing of a
 * connection, in which the kernel may itself drop descriptors that we never took. That does not
 * wait for a file's server, and a signal ends any wait for SO_LINGER. */
void disposal_begin_haste(void);
void disposal_end_haste(void);
