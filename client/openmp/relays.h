/* relays.h - the waits of modules that bring their own libgomp. */
#pragma once

#include "client/preload/elf.h"

/* From now on the waits of `user`, which the loader has finished with, are timed on their way to
 * `provider`. Those that cannot be go there untimed. */
void relays_insert(const struct elf_module *user, const struct elf_module *provider);
