/* communicator_id.c - MPI has a parent's members make its children in one order, so all agree on a
 * child's sequence number. Children of one call have no member in common, so their first tells them
 * apart. That spares translating them all, which can take MPI a pass over the world for each. */
#include "client/hook/mpi/communicator_id.h"

#include "client/hook/base/handle_map.h"
#include "client/hook/base/timebase.h"
#include "client/hook/mpi/communicators.h"
#include "client/hook/mpi/free_guard.h"
#include "client/hook/mpi/groups.h"
#include "client/hook/segment/names.h"
#include "common/hash.h"

enum { NO_ID, WORLD_ID };
enum { IDS_LIMIT = 8192, MEMBERS_SAMPLED = 64 };

struct entry {
    uint64_t id;
    uint64_t children;
    uint16_t row;
    uint16_t group;
    bool labelled; /* a row has been sought */
    bool has_earned;
};
_Static_assert(sizeof(struct entry) <= HANDLE_MAP_VALUE_BYTES, "an entry fits a slot");
_Static_assert((int)IDS_LIMIT < (int)GROUPS_SLOTS, "each entry has a group");

static struct {
    pthread_mutex_t lock;
    struct handle_map map;
    struct handle_map creations; /* how many communicators each set of members has made */
} ids = {.lock = PTHREAD_MUTEX_INITIALIZER,
         .map = {.limit = IDS_LIMIT},
         .creations = {.limit = IDS_LIMIT}};

static uint64_t id_of(uint64_t hash, uint64_t word)
{
    return hash == NO_ID ? NO_ID : hash_mix_word(hash, word) | UINT64_C(1) << 63;
}

/* By its size and evenly spaced members. NO_ID if one of those is of another world. */
static uint64_t hash_group(mpi_word comm, enum group_kind kind, int size, int most)
{
    int ranks[MEMBERS_SAMPLED], world_ranks[MEMBERS_SAMPLED];
    const int count = size < most ? size : most;
    if (count <= 0)
        return NO_ID;
    for (int i = 0; i < count; i++)
        ranks[i] = count > 1 ? (int)((int64_t)i * (size - 1) / (count - 1)) : 0;
    library_world_ranks(comm, kind, count, ranks, world_ranks);
    uint64_t hash = (uint64_t)size;
    for (int i = 0; i < count; i++)
        hash = world_ranks[i] < 0 ? NO_ID : id_of(hash, (uint64_t)world_ranks[i]);
    return hash;
}

/* The same from both sides of an intercommunicator. */
static uint64_t hash_members(mpi_word comm, int most, uint64_t since_ticks)
{
    const struct communicator facts = communicators_get(comm, since_ticks);
    if (!free_guard_hold(comm, since_ticks))
        return NO_ID;
    const uint64_t local = hash_group(comm, GROUP_LOCAL, facts.size, most);
    const uint64_t remote =
        facts.remote_size ? hash_group(comm, GROUP_REMOTE, facts.remote_size, most) : local;
    free_guard_release(comm);
    return local < remote ? id_of(local, remote) : id_of(remote, local);
}

/* `like` has the same members. */
static void enter(mpi_word comm, uint64_t id, mpi_word like, uint64_t since_ticks)
{
    const struct communicator facts = communicators_get(like, since_ticks);
    library_lock(&ids.lock);
    struct entry *entry = handle_map_find(&ids.map, comm) ? NULL : handle_map_put(&ids.map, comm);
    if (entry)
        *entry = (struct entry){
            .id = id, .group = groups_add(comm, id, (uint32_t)(facts.size + facts.remote_size))};
    library_unlock(&ids.lock);
}

static bool look_up(mpi_word comm, struct entry *copy)
{
    library_lock(&ids.lock);
    const struct entry *entry = handle_map_find(&ids.map, comm);
    *copy = entry ? *entry : (struct entry){.id = NO_ID};
    library_unlock(&ids.lock);
    return entry;
}

static uint64_t next_creation(uint64_t members)
{
    if (members == NO_ID)
        return NO_ID;
    library_lock(&ids.lock);
    uint64_t *count = handle_map_find(&ids.creations, members);
    if (!count && (count = handle_map_put(&ids.creations, members)))
        *count = 0;
    const uint64_t id = count ? id_of(members, ++*count) : NO_ID;
    library_unlock(&ids.lock);
    return id;
}

void communicator_id_create(mpi_word comm, uint64_t since_ticks)
{
    if (comm != library.comm_null)
        enter(comm, next_creation(hash_members(comm, MEMBERS_SAMPLED, since_ticks)), comm,
              since_ticks);
}

/* Of those whose making we did not see, only the world and one with a sole member can have an id.
 */
static struct entry find_or_add(mpi_word comm, uint64_t since_ticks)
{
    struct entry entry;
    if (look_up(comm, &entry))
        return entry;
    const struct communicator facts = communicators_get(comm, since_ticks);
    if (comm == library.comm_world)
        enter(comm, WORLD_ID, comm, since_ticks);
    else if (facts.size == 1 && !facts.remote_size)
        communicator_id_create(comm, since_ticks);
    look_up(comm, &entry);
    return entry;
}

static uint64_t next_child(mpi_word parent, uint64_t since_ticks)
{
    find_or_add(parent, since_ticks);
    library_lock(&ids.lock);
    struct entry *entry = handle_map_find(&ids.map, parent);
    const uint64_t id = entry ? id_of(entry->id, ++entry->children) : NO_ID;
    library_unlock(&ids.lock);
    return id;
}

void communicator_id_derive(mpi_word parent, mpi_word child, uint64_t since_ticks)
{
    const uint64_t sequence = next_child(parent, since_ticks);
    if (child == library.comm_null)
        return;
    const uint64_t now = timebase_now(), members = hash_members(child, 1, now);
    enter(child, members == NO_ID ? NO_ID : id_of(sequence, members), child, now);
}

void communicator_id_post_duplicate(mpi_word parent, mpi_word child, uint64_t since_ticks)
{
    const uint64_t sequence = next_child(parent, since_ticks);
    if (!child || child == library.comm_null)
        return;
    communicators_expect(child, communicators_get(parent, since_ticks));
    enter(child, sequence, parent, since_ticks);
}

void communicator_id_add_window(mpi_word comm, mpi_word window, uint64_t since_ticks)
{
    enter(window, next_child(comm, since_ticks), comm, since_ticks);
}

/* Opening may fail on some members only, so a file does not count among the parent's children. */
void communicator_id_add_file(mpi_word comm, mpi_word key, uint64_t since_ticks)
{
    const struct entry parent = find_or_add(comm, since_ticks);
    enter(key, id_of(parent.id, ~(uint64_t)LOAD_RELAXED(groups[parent.group].collectives)), comm,
          since_ticks);
}

uint16_t communicator_id_group(mpi_word handle)
{
    struct entry entry;
    look_up(handle, &entry);
    return entry.group;
}

uint16_t communicator_id_row(mpi_word comm, uint64_t since_ticks)
{
    const struct entry found = find_or_add(comm, since_ticks);
    if (found.id == NO_ID || found.labelled)
        return found.row;
    const struct communicator facts = communicators_get(comm, since_ticks);
    struct segment_communicator label = {.id = found.id,
                                         .size = (uint32_t)(facts.size + facts.remote_size)};
    if (!free_guard_hold(comm, since_ticks))
        return 0;
    library_name(comm, label.name);
    library_lock(&ids.lock);
    struct entry *entry = handle_map_find(&ids.map, comm);
    if (entry && !entry->labelled) {
        entry->row = names_add_communicator(&label, entry->has_earned);
        entry->labelled = true;
    }
    const uint16_t row = entry ? entry->row : 0;
    library_unlock(&ids.lock);
    free_guard_release(comm);
    return row;
}

bool communicator_id_may_earn(mpi_word comm, struct rowless_communicator *rowless)
{
    struct entry entry;
    if (!names_communicators_must_earn() || !look_up(comm, &entry) || entry.id == NO_ID)
        return false;
    *rowless = (struct rowless_communicator){comm, entry.id};
    return true;
}

void communicator_id_grant_row(struct rowless_communicator rowless)
{
    library_lock(&ids.lock);
    struct entry *entry = handle_map_find(&ids.map, rowless.handle);
    if (entry && entry->id == rowless.id && !entry->row) {
        entry->has_earned = true;
        entry->labelled = false;
    }
    library_unlock(&ids.lock);
}

void communicator_id_rename(mpi_word comm, uint64_t since_ticks)
{
    struct entry entry;
    if (!look_up(comm, &entry) || !entry.row || !free_guard_hold(comm, since_ticks))
        return;
    char name[SEGMENT_NAME_BYTES];
    library_name(comm, name);
    names_rename(entry.row, name);
    free_guard_release(comm);
}

void communicator_id_forget(mpi_word comm)
{
    library_lock(&ids.lock);
    struct entry *entry = handle_map_find(&ids.map, comm);
    if (entry) {
        groups_remove(entry->group);
        handle_map_remove(&ids.map, entry);
    }
    library_unlock(&ids.lock);
}
