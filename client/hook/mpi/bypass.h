/* bypass.h - brings back the calls that would reach MPI without passing through us. */
#pragma once

#include "client/hook/mpi/exports.h"

/* Makes the MPI's own symbols lead to our wrappers. False if the kernel refuses. */
bool bypass_redirect(const struct exports *exports);

/* Rewrites the references that are bound already. False if another thread began a load meanwhile.
 */
bool bypass_rebind(const struct exports *exports);

/* From bypass_watch on: whether some library is bound past us all the same. Ask once a second,
 * from one thread at a time. */
void bypass_watch(const struct elf_module *mpi);
bool bypass_remains(bool is_last_chance);
