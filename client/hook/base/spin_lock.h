/* spin_lock.h - for a few dozen instructions, where a mutex would take longer than they do. */
#pragma once

#include "client/preload/compiler.h"

#include <stdbool.h>

/* Zeroes make a free one. */
struct spin_lock {
    bool is_held;
};

/* Sleeps once the holder seems to have lost its core. Keeps errno. */
void spin_lock_wait(struct spin_lock *lock);

HOT void spin_lock_take(struct spin_lock *lock)
{
    if (UNLIKELY(__atomic_exchange_n(&lock->is_held, true, __ATOMIC_ACQUIRE)))
        spin_lock_wait(lock);
}

HOT void spin_lock_release(struct spin_lock *lock)
{
    STORE_RELEASE(lock->is_held, false);
}
