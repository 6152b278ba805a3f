#include "aggregatord/analysis/model/programs.h"

#include "proto/limits.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <string.h>

/* Ranks with equal identities are one program. The folder is no part of it, because nodes may run
 * local copies of one executable. */
struct identity {
    const char *name;
    bool chosen; /* by the user, and then it spans MPI_APPNUM */
    uint32_t appnum;
    const char *executable;
};

/* The JSON objects serve as hash tables. */
struct naming {
    struct identity *identities;
    size_t count;
    json_t *rows;  /* identity -> its row */
    json_t *users; /* name -> how many programs have it or would like it */
};

const char *programs_plain_name(const Wire__Programs *programs, uint32_t row)
{
    const char *base = basename(programs->executable[row]);
    return *programs->name[row] ? programs->name[row] : *base ? base : "unknown";
}

static struct identity identity_of(const struct part_rank *member)
{
    const Wire__Programs *programs = part_rank_detail(member)->programs;
    const uint32_t row = part_rank_detail(member)->members->program[member->detail_row];
    const bool chosen = *programs->name[row];
    return (struct identity){.name = programs_plain_name(programs, row),
                             .chosen = chosen,
                             .appnum = chosen ? 0 : programs->appnum[row],
                             .executable = programs->executable[row]};
}

static json_int_t users_of(const struct naming *naming, const char *name)
{
    return json_integer_value(json_object_get(naming->users, name));
}

static bool add_user(struct naming *naming, const char *name)
{
    return json_object_set_new(naming->users, name, json_integer(users_of(naming, name) + 1)) == 0;
}

static bool assign(struct naming *naming, struct part_rank *member)
{
    const struct identity identity = identity_of(member);
    char key[LIMIT_TEXT_BYTES + 16];
    snprintf(key, sizeof key, "%d %" PRIu32 " %s", identity.chosen, identity.appnum, identity.name);
    const json_t *row = json_object_get(naming->rows, key);
    member->program = (uint32_t)(row ? (size_t)json_integer_value(row) : naming->count);
    if (row)
        return true;
    if (!ARRAY_RESERVE(naming->identities, naming->count, 1))
        return false;
    naming->identities[naming->count++] = identity;
    return json_object_set_new(naming->rows, key, json_integer(member->program)) == 0 &&
           add_user(naming, identity.name);
}

static char *distinct_name(struct naming *naming, struct identity identity, struct arena *arena)
{
    const size_t size = strlen(identity.name) + sizeof "#4294967295.4294967295";
    char *name = arena_take(arena, size);
    if (!name)
        return NULL;
    snprintf(name, size, "%s", identity.name);
    if (identity.chosen || users_of(naming, identity.name) == 1)
        return name;
    snprintf(name, size, "%s#%" PRIu32, identity.name, identity.appnum);
    for (uint32_t again = 2; users_of(naming, name) > 0; again++)
        snprintf(name, size, "%s#%" PRIu32 ".%" PRIu32, identity.name, identity.appnum, again);
    return add_user(naming, name) ? name : NULL;
}

int programs_name(struct membership *membership, struct arena *arena, struct error *err)
{
    struct naming naming = {.rows = json_object(), .users = json_object()};
    bool named = naming.rows && naming.users;
    for (size_t r = 0; named && r < membership->rank_count; r++)
        named = assign(&naming, membership->ranks[r]);
    named = named && ARENA_ROWS(arena, membership->programs, naming.count, err);
    for (size_t p = 0; named && p < naming.count; p++) {
        char *name = distinct_name(&naming, naming.identities[p], arena);
        membership->programs[membership->program_count++] =
            (struct program){name, naming.identities[p].executable};
        named = name != NULL;
    }
    free(naming.identities);
    json_decref(naming.rows);
    json_decref(naming.users);
    return named ? 0 : error_set(err, "out of memory for the programs of a run");
}
