/* loader_lock.c - glibc does not export the lock. It is the recursive mutex in the loader's data
 * that is ours during a callback and free after it. If there is no such one, a walk waits for as
 * long as it has to. */
#include "client/preload/loader_lock.h"

#include "client/preload/compiler.h"
#include "client/preload/elf.h"

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { PATIENCE_NS = 10 * 1000 * 1000, SECOND_NS = 1000 * 1000 * 1000 };

static struct {
    pthread_mutex_t *mutex;
    uint32_t depth; /* how often this library holds it */
    bool is_kept;   /* by the program, when last tried: nobody waits for it again */
} lock;

static int find_held(struct dl_phdr_info *loaded, size_t size, void *found)
{
    (void)size;
    const struct elf_module module = elf_read(loaded);
    const uint32_t index = elf_find(&module, "_rtld_global");
    if (!index)
        return 0;
    const int thread = (int)syscall(SYS_gettid);
    char *data = (char *)(loaded->dlpi_addr + module.symbols[index].st_value);
    for (size_t at = 0; at + sizeof(pthread_mutex_t) <= module.symbols[index].st_size;
         at += _Alignof(pthread_mutex_t)) {
        pthread_mutex_t *mutex = (pthread_mutex_t *)(data + at);
        if (mutex->__data.__kind == PTHREAD_MUTEX_RECURSIVE && mutex->__data.__count == 1 &&
            mutex->__data.__owner == thread && mutex->__data.__lock)
            *(pthread_mutex_t **)found = mutex;
    }
    return 1;
}

/* Another thread may have held it at the fork, and glibc does not free this one in the child. */
static void free_in_child(void)
{
    *lock.mutex = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    lock.depth = 0;
    lock.is_kept = false;
}

static __attribute__((constructor)) void find_lock(void)
{
    pthread_mutex_t *found = NULL;
    dl_iterate_phdr(find_held, (void *)&found);
    if (!found || LOAD_RELAXED(found->__data.__owner) == (int)syscall(SYS_gettid))
        return;
    STORE_RELEASE(lock.mutex, found);
    pthread_atfork(NULL, NULL, free_in_child);
}

/* Our own threads wait for nothing while they hold it, so they get all the time that they need. */
static COLD bool wait_for(pthread_mutex_t *mutex)
{
    int error;
    do {
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_sec += (until.tv_nsec + PATIENCE_NS) / SECOND_NS;
        until.tv_nsec = (until.tv_nsec + PATIENCE_NS) % SECOND_NS;
        error = pthread_mutex_timedlock(mutex, &until);
    } while (error == ETIMEDOUT && LOAD_RELAXED(lock.depth));
    return !error || pthread_mutex_trylock(mutex) == 0;
}

bool loader_lock_take(void)
{
    pthread_mutex_t *mutex = LOAD_ACQUIRE(lock.mutex);
    if (!mutex)
        return true;
    const bool is_held =
        pthread_mutex_trylock(mutex) == 0 ||
        ((!LOAD_RELAXED(lock.is_kept) || LOAD_RELAXED(lock.depth)) && wait_for(mutex));
    STORE_RELAXED(lock.is_kept, !is_held);
    if (is_held)
        STORE_RELAXED(lock.depth, lock.depth + 1);
    return is_held;
}

void loader_lock_release(const bool *is_held)
{
    if (!*is_held || !LOAD_RELAXED(lock.depth))
        return;
    STORE_RELAXED(lock.depth, lock.depth - 1);
    pthread_mutex_unlock(lock.mutex);
}
