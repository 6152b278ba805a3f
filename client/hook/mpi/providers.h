/* providers.h - which of the loaded modules, ours apart, define or import a symbol.
 * None of these may be called inside a walk of the loader's, and all may change errno. */
#pragma once

#include "client/preload/loaded.h"

/* Marks a real MPI library: tools define much of MPI, as we do, but not this. */
#define PROVIDERS_MPI_MARKER "PMPI_Get_library_version"

/* In the executable or an earlier preload. A call that is passed to one would come back to us. */
bool providers_precedes_us(const void *address);

/* How many loaded modules define the symbol, in any scope. */
unsigned providers_count(const char *name);

/* The definition among a library and its dependencies, or NULL. */
void *providers_seen_from(const void *address, const char *name);

/* The same for the executable, so without the preloads. */
void *providers_linked_to_program(const char *name);

enum providers_role { PROVIDERS_DEFINING, PROVIDERS_IMPORTING };

/* A handle of a library in that role, if all such lead to one definition. Otherwise NULL.
 * Definitions in the global scope do not count. */
void *providers_open_sole(enum providers_role role, const char *name);
