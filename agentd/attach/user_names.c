#include "agentd/attach/user_names.h"

#include "common/blocking_call.h"
#include "common/units.h"

#include <pwd.h>
#include <stdbool.h>
#include <stdio.h>

#define NAME_LIFE_NS (3600 * NS_PER_S)
#define NAMELESS_LIFE_NS (60 * NS_PER_S)
#define LOOKUP_TIMEOUT_NS NS_PER_S

enum { ENTRY_BYTES = 16 * 1024 };

static void look_up(void *data)
{
    struct user_name *user = data;
    char texts[ENTRY_BYTES];
    struct passwd entry, *found;
    if (getpwuid_r(user->uid, &entry, texts, sizeof texts, &found) == 0 && found)
        snprintf(user->name, sizeof user->name, "%s", entry.pw_name);
}

/* The user's row, else the stalest. Rows fill from the first. */
static struct user_name *row_for(struct user_names *names, uid_t uid)
{
    struct user_name *stalest = names->recent;
    for (struct user_name *user = names->recent; user < names->recent + USER_NAMES_REMEMBERED;
         user++) {
        if (!user->expires_ns || user->uid == uid)
            return user;
        if (user->expires_ns < stalest->expires_ns)
            stalest = user;
    }
    return stalest;
}

/* If a look-up finds no name, the cached one stays. */
static void collect(struct user_names *names, uint64_t timeout_ns, uint64_t now_ns)
{
    const struct user_name *found =
        names->lookup ? blocking_call_await(names->lookup, timeout_ns) : NULL;
    if (!found)
        return;
    struct user_name *user = row_for(names, found->uid);
    if (*found->name) {
        *user = *found;
        user->expires_ns = now_ns + NAME_LIFE_NS;
    } else if (user->uid == found->uid) {
        user->expires_ns = now_ns + NAMELESS_LIFE_NS;
    }
    user_names_clear(names);
}

const char *user_names_get(struct user_names *names, uid_t uid, uint64_t now_ns)
{
    collect(names, 0, now_ns);
    struct user_name *user = row_for(names, uid);
    const bool is_new = !user->expires_ns || user->uid != uid;
    if (is_new) {
        *user = (struct user_name){.uid = uid, .expires_ns = now_ns};
        snprintf(user->name, sizeof user->name, "%u", uid);
    }
    if (now_ns >= user->expires_ns && !names->lookup) {
        names->lookup =
            blocking_call_create(look_up, &(struct user_name){.uid = uid}, sizeof *user);
        collect(names, is_new ? LOOKUP_TIMEOUT_NS : 0, now_ns);
    }
    return user->name;
}

void user_names_clear(struct user_names *names)
{
    blocking_call_destroy(names->lookup);
    names->lookup = NULL;
}
