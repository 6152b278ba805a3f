/* exports.h - each of our symbols, and who else defines it. */
#pragma once

#include "client/preload/elf.h"

struct export
{
    uint32_t name_hash;   /* 0 unless it is a function of MPI's */
    uint32_t in_mpi;      /* the index of the MPI library's symbol, or 0 */
    uint32_t definitions; /* in the modules that were loaded after us */
    uintptr_t definition; /* one of those */
    /* The wrapper that can replace the MPI's definition, since it leads straight there; or 0. */
    uintptr_t substitute;
    bool is_wanted; /* references to its one definition are to come to us */
};

struct exports {
    struct elf_module hook;
    struct elf_module mpi;
    struct export *rows; /* by the index of the hook's symbol */
    uint32_t count;
    uint64_t loads; /* how many modules had ever been loaded */
};

static inline const char *exports_name(const struct exports *exports, uint32_t index)
{
    return exports->hook.names + exports->hook.symbols[index].st_name;
}

static inline uintptr_t exports_wrapper(const struct exports *exports, uint32_t index)
{
    return exports->hook.loaded.dlpi_addr + exports->hook.symbols[index].st_value;
}

/* MPI_x, PMPI_x and their extensions, or Fortran's mpi_x. */
static inline bool exports_is_of_mpi(const char *name)
{
    return __builtin_strncmp(name + (name[0] == 'P'), "MPI", sizeof "MPI" - 1) == 0 ||
           __builtin_strncmp(name, "mpi_", sizeof "mpi_" - 1) == 0;
}
