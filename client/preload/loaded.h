/* loaded.h - questions about the process's modules. They may change errno.
 * Those that search the modules wait for the loader's lock, unless the caller holds it. */
#pragma once

#include "client/preload/elf.h"

/* If none holds the address, an empty module: it has no symbols, and defines nothing. */
struct elf_module loaded_at(const void *address);

/* Whether the address is in this library. It asks nothing of the loader. */
bool loaded_is_ours(const void *address);

/* The first that defines `name`: of all, or of those that were loaded after `after`. */
struct elf_module loaded_defining(const char *name, const struct elf_module *after);

/* The module's own definition, or NULL. */
void *loaded_symbol(const struct elf_module *module, const char *name);

/* How many modules so far. After an unload, an address may be of another module.
 * While the program keeps the loader's lock, they are the last that were read. */
struct loaded_counts {
    uint64_t loads;
    uint64_t unloads;
};
struct loaded_counts loaded_counts(void);

/* The above are answered from memory. These ask the loader, so they wait for a dlopen in another
 * thread, and that may be running a constructor that waits for this one. They load nothing, and
 * leave no message for the program's next dlerror. */
void *loaded_dlsym(void *scope, const char *name);
void *loaded_dlopen(const char *path);
void *loaded_dlsym_in(const char *path, const char *name); /* that library and its dependencies */
