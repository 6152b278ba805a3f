/* reveal_symbols.h - keeps out of sight the functions that we export and the MPI under us lacks.
 * A program that probes for MPI_Send_c, by dlsym or a weak reference, must not find ours there: it
 * would call it instead of its own substitute, and get an error. */
#pragma once

/* Reveals those that exist, once the process holds its MPI. It acts once, and at load if the
 * program is linked to one. */
void reveal_symbols(void);
