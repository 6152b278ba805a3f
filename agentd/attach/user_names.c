#include "agentd/attach/user_names.h"

#include "common/blocking_call.h"
#include "common/units.h"

#include <pwd.h>
#include <stdbool.h>
#include <stdio.h>

#define NAME_LIFE_NS (3600 * NS_PER_S)
#define NAMELESS_LIFE_NS (60 * NS_PER_S)
#define PATIENCE_NS NS_PER_S

enum { ENTRY_BYTES = 16 * 1024 };

static void look_up(void *data)
{
    struct user *user = data;
    char texts[ENTRY_BYTES];
    struct passwd entry, *found;
    if (getpwuid_r(user->uid, &entry, texts, sizeof texts, &found) == 0 && found)
        snprintf(user->name, sizeof user->name, "%s", entry.pw_name);
}

/* The user's row, else the stalest. Rows fill from the first. */
static struct user *row_for(struct users *users, uid_t uid)
{
    struct user *stalest = users->recent;
    for (struct user *user = users->recent; user < users->recent + USERS_REMEMBERED; user++) {
        if (!user->expires_ns || user->uid == uid)
            return user;
        if (user->expires_ns < stalest->expires_ns)
            stalest = user;
    }
    return stalest;
}

/* A name outlasts a look-up that finds none. */
static void collect(struct users *users, uint64_t patience_ns, uint64_t now_ns)
{
    const struct user *found =
        users->lookup ? blocking_call_await(users->lookup, patience_ns) : NULL;
    if (!found)
        return;
    struct user *user = row_for(users, found->uid);
    if (*found->name) {
        *user = *found;
        user->expires_ns = now_ns + NAME_LIFE_NS;
    } else if (user->uid == found->uid) {
        user->expires_ns = now_ns + NAMELESS_LIFE_NS;
    }
    users_clear(users);
}

const char *users_name(struct users *users, uid_t uid, uint64_t now_ns)
{
    collect(users, 0, now_ns);
    struct user *user = row_for(users, uid);
    const bool is_new = !user->expires_ns || user->uid != uid;
    if (is_new) {
        *user = (struct user){.uid = uid, .expires_ns = now_ns};
        snprintf(user->name, sizeof user->name, "%u", uid);
    }
    if (now_ns >= user->expires_ns && !users->lookup) {
        users->lookup = blocking_call_create(look_up, &(struct user){.uid = uid}, sizeof *user);
        collect(users, is_new ? PATIENCE_NS : 0, now_ns);
    }
    return user->name;
}

void users_clear(struct users *users)
{
    blocking_call_destroy(users->lookup);
    users->lookup = NULL;
}
