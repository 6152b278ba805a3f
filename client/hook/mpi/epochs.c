#include "client/hook/mpi/epochs.h"

#include "client/hook/base/handle_map.h"
#include "client/hook/base/heap.h"
#include "client/hook/mpi/groups.h"
#include "client/hook/mpi/library.h"

_Static_assert(sizeof(struct epoch) <= HANDLE_MAP_VALUE_BYTES, "an epoch fits a slot");

/* Any thread may close an epoch. */
static struct {
    pthread_mutex_t lock;
    struct handle_map map;
} epochs = {.lock = PTHREAD_MUTEX_INITIALIZER, .map.limit = 2 * GROUPS_SLOTS};

static uintptr_t key_of(uint16_t window, bool exposes)
{
    return 2U * window + exposes + 1;
}

/* The world ranks are followed by as many ranks of the group. */
static size_t bytes_of(size_t count)
{
    return (2 * count + 1) * sizeof(int);
}

static struct epoch epoch_of(mpi_word group)
{
    const int count = library_group_size(group);
    int *peers = heap_alloc(bytes_of((size_t)count));
    if (!peers)
        return (struct epoch){0};
    for (int i = 0; i < count; i++)
        peers[count + i] = i;
    if (count > 0)
        library_world_ranks(group, GROUP_ITSELF, count, peers + count, peers);
    return (struct epoch){peers, (size_t)count};
}

void epochs_open(uint16_t window, bool exposes, mpi_word group)
{
    if (!window)
        return;
    const struct epoch epoch = epoch_of(group);
    struct epoch stale = epoch;
    library_lock(&epochs.lock);
    struct epoch *kept = handle_map_find(&epochs.map, key_of(window, exposes));
    if (!kept && (kept = handle_map_put(&epochs.map, key_of(window, exposes))))
        *kept = (struct epoch){0};
    if (kept) {
        stale = *kept;
        *kept = epoch;
    }
    library_unlock(&epochs.lock);
    heap_free(stale.peers, bytes_of(stale.count));
}

struct epoch epochs_latest(uint16_t window, bool exposes)
{
    library_lock(&epochs.lock);
    const struct epoch *kept = handle_map_find(&epochs.map, key_of(window, exposes));
    const struct epoch epoch = kept ? *kept : (struct epoch){0};
    library_unlock(&epochs.lock);
    return epoch;
}
