/* next_symbol.h - where a call would have gone without us. */
#pragma once

#include "client/preload/compiler.h"
#include "client/preload/elf.h"
#include "proto/function.h"

#include <stdbool.h>

/* MPI_x and PMPI_x each lead to the next definition of their own name, so other tools still run. */
enum chain_entry {
    CHAIN_MPI,
    CHAIN_PMPI,
    CHAIN_MPI_LARGE,
    CHAIN_PMPI_LARGE,
    CHAIN_MPIX,
    CHAIN_PMPIX,
    CHAIN_ENTRIES,
};

/* MPI_ERR_OTHER differs between libraries, and where this is needed there is none to ask. */
enum { CHAIN_ERROR_NO_MPI = 16 };

typedef void (*chain_function)(void);

/* Once chain_bind has succeeded, it has CHAIN_MPI and CHAIN_PMPI of every function but the rare
 * ones and the classes FILE and MANAGEMENT. Those wrappers use chain_find, as
 * does an entry that leads to a layer. */
extern INTERNAL chain_function chain_next[CHAIN_ENTRIES][FUNCTION_COUNT];

extern INTERNAL bool chain_has_layer;

/* MPI was started by a module that is not linked to it. If the MPI is private, that module found
 * the function among our symbols, and will look for the others there. Atomic. */
extern INTERNAL bool chain_is_relied_on;

/* Whether an entry leads to a translation layer, whose handles are not those of the MPI. Nothing
 * may be made of such a call's arguments. What the layer makes of it comes back by a PMPI entry. */
HOT bool chain_leads_to_layer(enum chain_entry entry)
{
    return (entry == CHAIN_MPI || entry == CHAIN_MPI_LARGE || entry == CHAIN_MPIX) &&
           UNLIKELY(chain_has_layer);
}

/* Never NULL: with no definition to be found, the function returns an error code. */
chain_function chain_find(enum chain_entry entry, enum function_id function, const void *caller);

/* Both fail unless the process holds exactly one MPI library, and PMPI_x leads to it. */
bool chain_find_mpi(struct module *mpi);
int chain_bind(void);

/* Any symbol of that library, or NULL. */
void *chain_symbol(const char *name);

/* The next definition in the global scope, or NULL. */
void *chain_global_symbol(const char *name);

/* One that only the caller sees, or NULL. It can be recalled until any module is unloaded.
 * `place` is where one for all callers would be kept. */
chain_function chain_find_by_caller(const chain_function *place, const void *caller,
                                    const char *name);
chain_function chain_recall(const chain_function *place, const void *caller);
