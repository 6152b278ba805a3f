/* user_names.h - the names of recent users. A look-up may go to a directory server that never
 * answers, so it is rare, and only one is made at a time, on another thread. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

enum { USER_NAMES_REMEMBERED = 256, USER_NAME_BYTES = 256 };

struct user_names {
    struct user_name {
        uid_t uid;
        uint64_t expires_ns; /* 0 in a free row */
        char name[USER_NAME_BYTES];
    } recent[USER_NAMES_REMEMBERED];
    struct blocking_call *lookup;
};

/* The digits of `uid` until it is known to have a name. Lasts until the next call. It waits only
 * for a user whom it meets for the first time, and then briefly. */
const char *user_names_get(struct user_names *names, uid_t uid, uint64_t now_ns);

void user_names_clear(struct user_names *names);
