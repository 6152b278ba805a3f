/* communicators.c - past its limits this asks MPI again each time: slower, but as exact.
 * Translating one rank can take MPI a pass over the world, so we translate only those in use.
 * What is learnt is stored while the handle is held, so its freeing comes later and removes it. */
#include "client/hook/mpi/communicators.h"

#include "client/hook/base/handle_map.h"
#include "client/hook/base/heap.h"
#include "client/hook/mpi/free_guard.h"

enum { COMMUNICATORS_LIMIT = 8192, TRANSLATIONS_LIMIT = 4 * 1024 * 1024 };

/* Stored as peer + PEER_BIAS, so that 0 is neither a rank nor SEGMENT_PEER_OTHER. */
enum { PEER_BIAS = 2 };

struct entry {
    struct communicator communicator;
    uint32_t *peers; /* by destination, or NULL; 0 where not yet translated */
};
_Static_assert(sizeof(struct entry) <= HANDLE_MAP_VALUE_BYTES, "an entry fits a slot");
_Static_assert(sizeof(struct neighbours) <= HANDLE_MAP_VALUE_BYTES, "neighbours fit a slot");

struct sources {
    int *ranks;
    size_t bytes;
};

static struct {
    pthread_mutex_t lock;
    struct handle_map map;
    struct handle_map topologies;
    struct handle_map sources; /* of the topologies that a trace has asked about */
    size_t translations;       /* the length of all `peers` */
} known = {.lock = PTHREAD_MUTEX_INITIALIZER,
           .map = {.limit = COMMUNICATORS_LIMIT},
           .topologies = {.limit = COMMUNICATORS_LIMIT},
           .sources = {.limit = COMMUNICATORS_LIMIT}};

static size_t destinations(struct communicator communicator)
{
    return (size_t)(communicator.remote_size ? communicator.remote_size : communicator.size);
}

void communicators_expect(mpi_word comm, struct communicator communicator)
{
    library_lock(&known.lock);
    struct entry *entry =
        handle_map_find(&known.map, comm) ? NULL : handle_map_put(&known.map, comm);
    if (entry)
        *entry = (struct entry){.communicator = communicator};
    library_unlock(&known.lock);
}

bool communicators_known(mpi_word handle)
{
    library_lock(&known.lock);
    const bool found = handle && handle_map_find(&known.map, handle);
    library_unlock(&known.lock);
    return found;
}

static struct communicator members(mpi_word handle, bool window, uint64_t since_ticks)
{
    library_lock(&known.lock);
    struct entry *entry = handle_map_find(&known.map, handle);
    struct communicator communicator = entry ? entry->communicator : (struct communicator){0};
    library_unlock(&known.lock);
    if (entry || !free_guard_hold(handle, since_ticks))
        return communicator;

    communicator = window ? (struct communicator){.size = library_window_size(handle)}
                          : library_communicator(handle);
    communicators_expect(handle, communicator);
    free_guard_release(handle);
    return communicator;
}

struct communicator communicators_get(mpi_word comm, uint64_t since_ticks)
{
    return members(comm, false, since_ticks);
}

struct neighbours communicators_neighbours(mpi_word comm, uint64_t since_ticks)
{
    library_lock(&known.lock);
    struct neighbours *kept = handle_map_find(&known.topologies, comm);
    struct neighbours neighbours = kept ? *kept : (struct neighbours){0};
    library_unlock(&known.lock);
    if (kept || !free_guard_hold(comm, since_ticks))
        return neighbours;

    neighbours = neighbours_ask(comm, NULL);
    library_lock(&known.lock);
    if ((kept = handle_map_put(&known.topologies, comm)))
        *kept = neighbours;
    library_unlock(&known.lock);
    free_guard_release(comm);
    return neighbours;
}

int communicators_source(mpi_word comm, int index, uint64_t since_ticks)
{
    library_lock(&known.lock);
    struct sources *kept = handle_map_find(&known.sources, comm);
    int rank = kept ? kept->ranks[index] : -1;
    library_unlock(&known.lock);
    const int count = kept ? 0 : communicators_neighbours(comm, since_ticks).sources;
    if (index >= count || !free_guard_hold(comm, since_ticks))
        return rank;

    struct sources sources = {.bytes = (size_t)count * sizeof(int)};
    if ((sources.ranks = heap_alloc(sources.bytes)) &&
        neighbours_ask(comm, sources.ranks).sources == count) {
        rank = sources.ranks[index];
        library_lock(&known.lock);
        if (!handle_map_find(&known.sources, comm) && (kept = handle_map_put(&known.sources, comm)))
            *kept = sources;
        library_unlock(&known.lock);
    }
    if (!kept)
        heap_free(sources.ranks, sources.bytes);
    free_guard_release(comm);
    return rank;
}

/* Where the translation is kept, or NULL if there is no room for it. */
static uint32_t *translation(mpi_word comm, size_t destination)
{
    struct entry *entry = handle_map_find(&known.map, comm);
    size_t length = entry ? destinations(entry->communicator) : 0;
    if (destination >= length)
        return NULL;
    if (!entry->peers && known.translations + length <= TRANSLATIONS_LIMIT) {
        entry->peers = heap_alloc(length * sizeof *entry->peers);
        known.translations += entry->peers ? length : 0;
    }
    return entry->peers ? &entry->peers[destination] : NULL;
}

static uint32_t translate(mpi_word handle, enum group_kind kind, int rank, uint64_t since_ticks)
{
    library_lock(&known.lock);
    uint32_t *kept = translation(handle, (size_t)rank);
    uint32_t biased = kept ? *kept : 0;
    library_unlock(&known.lock);
    if (biased)
        return biased - PEER_BIAS;
    if (!free_guard_hold(handle, since_ticks))
        return SEGMENT_PEER_OTHER;

    int world_rank;
    library_world_ranks(handle, kind, 1, &rank, &world_rank);
    const uint32_t peer = world_rank < 0 ? SEGMENT_PEER_OTHER : (uint32_t)world_rank;
    library_lock(&known.lock);
    if ((kept = translation(handle, (size_t)rank)))
        *kept = peer + PEER_BIAS;
    library_unlock(&known.lock);
    free_guard_release(handle);
    return peer;
}

uint32_t communicators_peer(mpi_word comm, int destination, uint64_t since_ticks)
{
    if (comm == library.comm_world)
        return (uint32_t)destination;
    struct communicator communicator = members(comm, false, since_ticks);
    if ((size_t)destination >= destinations(communicator))
        return SEGMENT_PEER_OTHER;
    return translate(comm, communicator.remote_size ? GROUP_REMOTE : GROUP_LOCAL, destination,
                     since_ticks);
}

uint32_t communicators_target(mpi_word window, int target, uint64_t since_ticks)
{
    if ((size_t)target >= destinations(members(window, true, since_ticks)))
        return SEGMENT_PEER_OTHER;
    return translate(window, GROUP_OF_WINDOW, target, since_ticks);
}

void communicators_forget(mpi_word handle)
{
    KEEP_ERRNO;
    free_guard_note(handle);
    library_lock(&known.lock);
    struct entry *entry = handle_map_find(&known.map, handle);
    if (entry) {
        known.translations -= entry->peers ? destinations(entry->communicator) : 0;
        heap_free(entry->peers, destinations(entry->communicator) * sizeof *entry->peers);
        handle_map_remove(&known.map, entry);
    }
    struct neighbours *neighbours = handle_map_find(&known.topologies, handle);
    if (neighbours)
        handle_map_remove(&known.topologies, neighbours);
    struct sources *sources = handle_map_find(&known.sources, handle);
    if (sources) {
        heap_free(sources->ranks, sources->bytes);
        handle_map_remove(&known.sources, sources);
    }
    library_unlock(&known.lock);
}

mpi_word communicators_any(void)
{
    mpi_word comm = 0;
    library_lock(&known.lock);
    for (size_t i = 0; known.map.used && !comm; i++)
        comm = known.map.slots[i].key;
    for (size_t i = 0; known.topologies.used && !comm; i++)
        comm = known.topologies.slots[i].key;
    library_unlock(&known.lock);
    return comm;
}
