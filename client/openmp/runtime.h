/* runtime.h - where a call to libgomp would have gone without us. */
#pragma once

#include "client/openmp/entries.h"
#include "client/preload/elf.h"

/* Only a runtime defines the first, and only one with OMPT the second. We wrap neither. */
#define RUNTIME_MARKER "GOMP_critical_start"
#define RUNTIME_OMPT_MARKER "__kmpc_fork_call"

struct runtime {
    bool is_timed; /* by our wrappers. One with OMPT tells of the same regions itself. */
    int (*max_threads)(void);
    int (*team_threads)(void);
    int (*thread_number)(void);

    /* The rest is for runtime.c alone. */
    uintptr_t code_start, code_end; /* of the module that uses it */
    struct elf_module provider;
};

/* For the module that holds `code`: a region's or a task's function, else the return address.
 * It holds until the thread's next call. */
const struct runtime *runtime_of(const void *code, enum gomp_entry entry);

void *runtime_entry(const struct runtime *runtime, enum gomp_entry entry);

/* Says whose region the thread runs from now on, and returns the one before. Either may be NULL. */
const struct runtime *runtime_enter(const struct runtime *runtime);

/* Whether a runtime was loaded when the process started, and so serves every module. */
bool runtime_is_global(void);

/* Whether OMP_TOOL lets tools run. */
bool runtime_admits_tools(void);
