#include "aggregatord/api/user_lookup.h"

#include "common/blocking_call.h"
#include "common/units.h"

#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>

#define PATIENCE_NS (5 * NS_PER_S)

/* A group's entry lists its members. */
enum { USER_BYTES = 16 * 1024, GROUP_BYTES = 4 * 1024 * 1024 };

struct inquiry {
    char name[LOGIN_NAME_MAX];
    id_t id;   /* that the name has, or the user whose membership is asked */
    gid_t gid; /* the group of that membership */
    bool found;
};

static void look_up_user(void *data)
{
    struct inquiry *inquiry = data;
    char texts[USER_BYTES];
    struct passwd entry;
    struct passwd *found;
    inquiry->found = getpwnam_r(inquiry->name, &entry, texts, sizeof texts, &found) == 0 && found;
    if (inquiry->found)
        inquiry->id = entry.pw_uid;
}

static void look_up_group(void *data)
{
    struct inquiry *inquiry = data;
    char *texts = malloc(GROUP_BYTES);
    struct group entry;
    struct group *found;
    inquiry->found =
        texts && getgrnam_r(inquiry->name, &entry, texts, GROUP_BYTES, &found) == 0 && found;
    if (inquiry->found)
        inquiry->id = entry.gr_gid;
    free(texts);
}

static void look_up_membership(void *data)
{
    struct inquiry *inquiry = data;
    char texts[USER_BYTES];
    struct passwd entry;
    struct passwd *found;
    if (getpwuid_r(inquiry->id, &entry, texts, sizeof texts, &found) != 0 || !found)
        return;
    int count = NGROUPS_MAX;
    gid_t *groups = malloc(NGROUPS_MAX * sizeof *groups);
    if (groups && getgrouplist(entry.pw_name, entry.pw_gid, groups, &count) >= 0)
        for (int i = 0; i < count; i++)
            inquiry->found |= groups[i] == inquiry->gid;
    free(groups);
}

void directory_clear(struct directory *directory)
{
    blocking_call_destroy(directory->overdue);
    directory->overdue = NULL;
}

static bool is_stuck(struct directory *directory)
{
    pthread_mutex_lock(&directory->lock);
    if (directory->overdue && blocking_call_await(directory->overdue, 0))
        directory_clear(directory);
    const bool stuck = directory->overdue != NULL;
    pthread_mutex_unlock(&directory->lock);
    return stuck;
}

static bool inquire(struct directory *directory, void (*look_up)(void *), struct inquiry *inquiry)
{
    struct blocking_call *blocking_call =
        is_stuck(directory) ? NULL : blocking_call_create(look_up, inquiry, sizeof *inquiry);
    if (!blocking_call)
        return false;
    const struct inquiry *answered = blocking_call_await(blocking_call, PATIENCE_NS);
    if (answered) {
        *inquiry = *answered;
        blocking_call_destroy(blocking_call);
        return inquiry->found;
    }
    pthread_mutex_lock(&directory->lock);
    directory_clear(directory);
    directory->overdue = blocking_call;
    pthread_mutex_unlock(&directory->lock);
    return false;
}

/* A number is taken as it is, with no lookup. */
static bool find_id(struct directory *directory, void (*look_up)(void *), const char *name,
                    id_t *id)
{
    struct inquiry inquiry = {0};
    uint64_t number;
    struct error ignored;
    if (units_parse_count(name, &number, &ignored) == 0 && number < UINT32_MAX) {
        *id = (id_t)number;
        return true;
    }
    const bool found =
        snprintf(inquiry.name, sizeof inquiry.name, "%s", name) < (int)sizeof inquiry.name &&
        inquire(directory, look_up, &inquiry);
    *id = inquiry.id;
    return found;
}

bool directory_find_user(struct directory *directory, const char *user, uid_t *uid)
{
    return find_id(directory, look_up_user, user, uid);
}

bool directory_find_group(struct directory *directory, const char *group, gid_t *gid)
{
    return find_id(directory, look_up_group, group, gid);
}

bool directory_is_member(struct directory *directory, uid_t uid, gid_t gid)
{
    return inquire(directory, look_up_membership, &(struct inquiry){.id = uid, .gid = gid});
}
