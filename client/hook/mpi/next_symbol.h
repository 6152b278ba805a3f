/* next_symbol.h - where a call would have gone without us. */
#pragma once

#include "client/preload/compiler.h"
#include "client/preload/elf.h"
#include "proto/function.h"

#include <stdbool.h>

/* MPI_x and PMPI_x each lead to the next definition of their own name, so other tools still run. */
enum entry_point {
    ENTRY_MPI,
    ENTRY_PMPI,
    ENTRY_MPI_LARGE,
    ENTRY_PMPI_LARGE,
    ENTRY_MPIX,
    ENTRY_PMPIX,
    ENTRY_POINTS,
};

/* MPI_ERR_OTHER differs between libraries, and where this is needed there is none to ask. */
enum { NEXT_SYMBOL_NO_MPI = 16 };

typedef void (*mpi_function)(void);

/* Once next_symbol_bind has succeeded, it has ENTRY_MPI and ENTRY_PMPI of every function but the
 * rare ones and the classes FILE and MANAGEMENT, which the MPI may lack. Their wrappers use
 * next_symbol_find, as does an entry that leads to a layer. */
extern INTERNAL mpi_function next_symbols[ENTRY_POINTS][FUNCTION_COUNT];

extern INTERNAL bool next_symbol_has_layer;

/* MPI was started by a module that is not linked to it. If the MPI is private, that module found
 * the function among our symbols, and will look for the others there. Atomic. */
extern INTERNAL bool next_symbol_is_relied_on;

/* Whether an entry leads to a translation layer, whose handles are not those of the MPI. Nothing
 * may be made of such a call's arguments. What the layer makes of it comes back by a PMPI entry. */
HOT bool next_symbol_is_layer(enum entry_point entry)
{
    return (entry == ENTRY_MPI || entry == ENTRY_MPI_LARGE || entry == ENTRY_MPIX) &&
           UNLIKELY(next_symbol_has_layer);
}

/* Never NULL: with no definition to be found, the function returns an error code. */
mpi_function next_symbol_find(enum entry_point entry, enum function_id function,
                              const void *caller);

/* Both fail unless the process holds exactly one MPI library, and PMPI_x leads to it. */
bool next_symbol_find_mpi(struct elf_module *mpi);
int next_symbol_bind(void);

/* Any symbol of that library, or NULL. */
void *next_symbol_in_mpi(const char *name);

/* The next definition in the global scope, or NULL. */
void *next_symbol_global(const char *name);

/* One that only the caller sees, or NULL. It can be recalled until any module is unloaded.
 * `place` is where one for all callers would be kept. */
mpi_function next_symbol_find_by_caller(const mpi_function *place, const void *caller,
                                        const char *name);
mpi_function next_symbol_recall(const mpi_function *place, const void *caller);
