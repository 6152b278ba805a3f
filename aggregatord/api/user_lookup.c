#include "aggregatord/api/user_lookup.h"

#include "common/blocking_call.h"
#include "common/units.h"

#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>

#define TIMEOUT_NS (5 * NS_PER_S)

/* A group's entry lists its members. */
enum { USER_BYTES = 16 * 1024, GROUP_BYTES = 4 * 1024 * 1024 };

struct question {
    char name[LOGIN_NAME_MAX];
    id_t id;   /* that the name has, or the user whose membership is asked */
    gid_t gid; /* the group of that membership */
    bool found;
};

static void look_up_user(void *data)
{
    struct question *question = data;
    char texts[USER_BYTES];
    struct passwd entry;
    struct passwd *found;
    question->found = getpwnam_r(question->name, &entry, texts, sizeof texts, &found) == 0 && found;
    if (question->found)
        question->id = entry.pw_uid;
}

static void look_up_group(void *data)
{
    struct question *question = data;
    char *texts = malloc(GROUP_BYTES);
    struct group entry;
    struct group *found;
    question->found =
        texts && getgrnam_r(question->name, &entry, texts, GROUP_BYTES, &found) == 0 && found;
    if (question->found)
        question->id = entry.gr_gid;
    free(texts);
}

static void look_up_membership(void *data)
{
    struct question *question = data;
    char texts[USER_BYTES];
    struct passwd entry;
    struct passwd *found;
    if (getpwuid_r(question->id, &entry, texts, sizeof texts, &found) != 0 || !found)
        return;
    int count = NGROUPS_MAX;
    gid_t *groups = malloc(NGROUPS_MAX * sizeof *groups);
    if (groups && getgrouplist(entry.pw_name, entry.pw_gid, groups, &count) >= 0)
        for (int i = 0; i < count; i++)
            question->found |= groups[i] == question->gid;
    free(groups);
}

void user_lookup_clear(struct user_lookup *lookup)
{
    blocking_call_destroy(lookup->overdue);
    lookup->overdue = NULL;
}

static bool is_stuck(struct user_lookup *lookup)
{
    pthread_mutex_lock(&lookup->lock);
    if (lookup->overdue && blocking_call_await(lookup->overdue, 0))
        user_lookup_clear(lookup);
    const bool stuck = lookup->overdue != NULL;
    pthread_mutex_unlock(&lookup->lock);
    return stuck;
}

static bool ask(struct user_lookup *lookup, void (*look_up)(void *), struct question *question)
{
    struct blocking_call *blocking_call =
        is_stuck(lookup) ? NULL : blocking_call_create(look_up, question, sizeof *question);
    if (!blocking_call)
        return false;
    const struct question *answered = blocking_call_await(blocking_call, TIMEOUT_NS);
    if (answered) {
        *question = *answered;
        blocking_call_destroy(blocking_call);
        return question->found;
    }
    pthread_mutex_lock(&lookup->lock);
    user_lookup_clear(lookup);
    lookup->overdue = blocking_call;
    pthread_mutex_unlock(&lookup->lock);
    return false;
}

/* A number is taken as it is, with no lookup. */
static bool find_id(struct user_lookup *lookup, void (*look_up)(void *), const char *name, id_t *id)
{
    struct question question = {0};
    uint64_t number;
    struct error ignored;
    if (units_parse_count(name, &number, &ignored) == 0 && number < UINT32_MAX) {
        *id = (id_t)number;
        return true;
    }
    const bool found =
        snprintf(question.name, sizeof question.name, "%s", name) < (int)sizeof question.name &&
        ask(lookup, look_up, &question);
    *id = question.id;
    return found;
}

bool user_lookup_uid(struct user_lookup *lookup, const char *user, uid_t *uid)
{
    return find_id(lookup, look_up_user, user, uid);
}

bool user_lookup_gid(struct user_lookup *lookup, const char *group, gid_t *gid)
{
    return find_id(lookup, look_up_group, group, gid);
}

bool user_lookup_is_member(struct user_lookup *lookup, uid_t uid, gid_t gid)
{
    return ask(lookup, look_up_membership, &(struct question){.id = uid, .gid = gid});
}
