/* free_guard.c - handles share slots. A slot knows the last one freed, and when any other was, so
 * its answer errs towards "freed", and only if two of its handles are freed within one call. A
 * callback may free a handle under a lock of MPI's that the question needs. So the wait for a
 * question has a time limit, and no lock of ours is held while it is asked. */
#include "client/hook/mpi/free_guard.h"

#include "client/hook/base/handle_map.h"
#include "client/hook/base/timebase.h"
#include "client/hook/mpi/library.h"

#include <time.h>

enum { FREED_BITS = 11, PAUSE_NS = 100 * 1000, MOST_PAUSES = 20 * 1000 };

struct slot {
    mpi_word handle;
    uint64_t ticks;
    uint64_t others_ticks;
    uint32_t holders;
};

static struct {
    pthread_mutex_t lock;
    struct slot slots[1 << FREED_BITS];
} freed = {.lock = PTHREAD_MUTEX_INITIALIZER};

static struct slot *slot_of(mpi_word handle)
{
    return &freed.slots[handle_hash(handle, FREED_BITS)];
}

static void wait_for_holders(const struct slot *slot)
{
    KEEP_ERRNO;
    for (int i = 0; i < MOST_PAUSES && LOAD_ACQUIRE(slot->holders); i++)
        nanosleep(&(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
}

void free_guard_note(mpi_word handle)
{
    struct slot *slot = slot_of(handle);
    library_lock(&freed.lock);
    if (slot->handle != handle)
        slot->others_ticks = slot->ticks;
    slot->handle = handle;
    slot->ticks = timebase_now();
    library_unlock(&freed.lock);
    if (library.concurrent)
        wait_for_holders(slot);
}

bool free_guard_hold(mpi_word handle, uint64_t since_ticks)
{
    struct slot *slot = slot_of(handle);
    library_lock(&freed.lock);
    bool alive = (slot->handle == handle ? slot->ticks : slot->others_ticks) <= since_ticks;
    if (alive)
        __atomic_add_fetch(&slot->holders, 1, __ATOMIC_RELAXED);
    library_unlock(&freed.lock);
    return alive;
}

void free_guard_release(mpi_word handle)
{
    __atomic_sub_fetch(&slot_of(handle)->holders, 1, __ATOMIC_RELEASE);
}
