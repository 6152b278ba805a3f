/* loader_lock.h - the lock of the loader's list of modules, with a limit to the wait.
 * dl_iterate_phdr holds it during the program's callback, which may wait for anything: one in
 * Python waits for the interpreter's lock, which the caller of MPI may have. */
#pragma once

#include <stdbool.h>

/* False if another thread keeps it. While it is held, dl_iterate_phdr does not wait and no module
 * is unloaded. It nests. Never call dlsym or dlopen under it: they lock in the other order. */
bool loader_lock_take(void);
void loader_lock_release(const bool *is_held);

/* Declares whether it is held, which it then is until the enclosing block ends. */
#define LOADER_LOCK(is_held) \
    const bool is_held __attribute__((cleanup(loader_lock_release))) = loader_lock_take()
