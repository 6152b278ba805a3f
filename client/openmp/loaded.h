/* loaded.h - questions about the process's modules. They are answered from memory: dlsym would wait
 * for a dlopen in another thread, and that may be running a constructor that waits for this one. */
#pragma once

#include "client/preload/elf.h"

/* An empty module has no symbols, and defines nothing. */
struct module loaded_at(const void *address);

/* The first that defines `name`: of all, or of those that were loaded after `after`. */
struct module loaded_defining(const char *name, const struct module *after);

/* The module's own definition, or NULL. */
void *loaded_symbol(const struct module *module, const char *name);

/* How many modules have been unloaded so far. */
uint64_t loaded_departures(void);
