/* user_lookup.h - users and groups, by name or number. A lookup that fails finds nothing, and so
 * does one that takes too long. Safe across threads. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <sys/types.h>

/* To start with, only the lock is set. */
struct directory {
    pthread_mutex_t lock;
    struct blocking_call *overdue; /* until it ends, no lookup is made */
};

void directory_clear(struct directory *directory);

bool directory_find_user(struct directory *directory, const char *user, uid_t *uid);
bool directory_find_group(struct directory *directory, const char *group, gid_t *gid);
bool directory_is_member(struct directory *directory, uid_t uid, gid_t gid);
