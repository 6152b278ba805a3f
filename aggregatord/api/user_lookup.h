/* user_lookup.h - users and groups, by name or number. A lookup that fails finds nothing, and so
 * does one that takes too long. Safe across threads. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <sys/types.h>

/* Initialise the lock, and zero the rest. */
struct user_lookup {
    pthread_mutex_t lock;
    struct blocking_call *overdue; /* a lookup that timed out; none starts until it ends */
};

void user_lookup_clear(struct user_lookup *lookup);

bool user_lookup_uid(struct user_lookup *lookup, const char *user, uid_t *uid);
bool user_lookup_gid(struct user_lookup *lookup, const char *group, gid_t *gid);
bool user_lookup_is_member(struct user_lookup *lookup, uid_t uid, gid_t gid);
