#include "client/hook/base/spin_lock.h"

#include <stdint.h>
#include <time.h>

enum { LOOKS = 4096, SLEEP_NS = 20 * 1000 };

COLD void spin_lock_wait(struct spin_lock *lock)
{
    KEEP_THREAD_STATE;
    for (uint32_t look = 1;
         LOAD_RELAXED(lock->is_held) || __atomic_exchange_n(&lock->is_held, true, __ATOMIC_ACQUIRE);
         look++)
        if (look % LOOKS == 0)
            nanosleep(&(struct timespec){.tv_nsec = SLEEP_NS}, NULL);
}
