/* chain.c - where a call would have gone without us.
 * Usually that is the next definition in the global scope. But a module opened with RTLD_LOCAL,
 * such as mpi4py, brings an MPI that the global scope lacks, and two such modules may bring
 * different ones, or a serial stand-in. Then only the caller's own dependencies tell. */
#include "client/hook/chain.h"

#include "client/hook/modules.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

chain_function chain_next[CHAIN_ENTRIES][FUNCTION_COUNT];
bool chain_has_layer;

/* The only MPI in the process, if it is outside the global scope. Never closed. */
static void *private_library;

struct module_search {
    uintptr_t address; /* find the module that holds this, or if it is 0... */
    unsigned skip;     /* ...the one with "mpi" in its file name, after this many of them */
    char path[PATH_MAX];
};

static int match_module(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)size;
    struct module_search *search = context;
    if (!module->dlpi_name[0] || module_holds(module, (uintptr_t)chain_next))
        return 0;
    bool found = search->address
                     ? module_holds(module, search->address)
                     : strcasestr(basename(module->dlpi_name), "mpi") && search->skip-- == 0;
    if (found)
        snprintf(search->path, sizeof search->path, "%s", module->dlpi_name);
    return found;
}

/* dlopen comes after the walk: inside it, it would take the loader's locks in the wrong order. */
static void *open_module(const void *address, unsigned skip)
{
    struct module_search search = {.address = (uintptr_t)address, .skip = skip};
    if (!dl_iterate_phdr(match_module, &search))
        return NULL;
    return dlopen(search.path, RTLD_LAZY | RTLD_NOLOAD);
}

/* Leaves no message for the program's next dlerror. */
static void *look_up(void *scope, const char *name)
{
    void *address = dlsym(scope, name);
    if (!address)
        dlerror();
    return address;
}

/* A module that leads to the one definition of `name`. NULL if there is none, or several. */
static void *open_sole_provider(const char *name, bool *several)
{
    void *provider = NULL, *definition = NULL, *module;
    *several = false;
    for (unsigned i = 0; !*several && (module = open_module(NULL, i)); i++) {
        void *address = look_up(module, name);
        if (address && !provider) {
            provider = module;
            definition = address;
            continue;
        }
        *several = address && address != definition;
        dlclose(module);
    }
    if (!*several)
        return provider;
    dlclose(provider);
    return NULL;
}

static void adopt_private_library(void)
{
    if (__atomic_load_n(&private_library, __ATOMIC_ACQUIRE) || look_up(RTLD_NEXT, "PMPI_Init"))
        return;
    bool several;
    void *library = open_sole_provider("MPI_Init", &several);
    if (library && look_up(library, "PMPI_Init"))
        __atomic_store_n(&private_library, library, __ATOMIC_RELEASE);
    else if (library)
        dlclose(library);
}

void *chain_global_symbol(const char *name)
{
    return look_up(RTLD_NEXT, name);
}

void *chain_symbol(const char *name)
{
    void *address = chain_global_symbol(name);
    void *library = __atomic_load_n(&private_library, __ATOMIC_ACQUIRE);
    return !address && library ? look_up(library, name) : address;
}

static int absent(void)
{
    return CHAIN_ERROR_NO_MPI;
}

struct symbol_name {
    char text[64];
};

static struct symbol_name symbol_name(enum chain_entry entry, uint32_t function)
{
    static const char *const affixes[CHAIN_ENTRIES][2] = {
        [CHAIN_MPI] = {"MPI", ""},         [CHAIN_PMPI] = {"PMPI", ""},
        [CHAIN_MPI_LARGE] = {"MPI", "_c"}, [CHAIN_PMPI_LARGE] = {"PMPI", "_c"},
        [CHAIN_MPIX] = {"MPIX", ""},       [CHAIN_PMPIX] = {"PMPIX", ""},
    };
    struct symbol_name name;
    char *end = stpcpy(name.text, affixes[entry][0]);
    stpcpy(stpcpy(end, function_name(function) + strlen("MPI")), affixes[entry][1]);
    return name;
}

void *chain_callers_symbol(const void *caller, const char *name)
{
    bool several;
    void *module = open_module(caller, 0);
    void *address = module ? look_up(module, name) : NULL;
    if (module)
        dlclose(module);
    /* After a tail call, the return address is not in the module that called. */
    if (!address && (module = open_sole_provider(name, &several))) {
        address = look_up(module, name);
        dlclose(module);
    }
    return address;
}

static COLD chain_function resolve(enum chain_entry entry, enum function_id function,
                                   const void *caller)
{
    KEEP_ERRNO;
    struct symbol_name name = symbol_name(entry, function);
    chain_function next = (chain_function)chain_symbol(name.text);
    if (!next) {
        adopt_private_library();
        next = (chain_function)chain_symbol(name.text);
    }
    if (next)
        __atomic_store_n(&chain_next[entry][function], next, __ATOMIC_RELAXED);
    else
        next = (chain_function)chain_callers_symbol(caller, name.text);
    return next ? next : (chain_function)absent;
}

chain_function chain_find(enum chain_entry entry, enum function_id function, const void *caller)
{
    chain_function next = __atomic_load_n(&chain_next[entry][function], __ATOMIC_RELAXED);
    return next ? next : resolve(entry, function, caller);
}

/* The look-ups are most of what we add to MPI_Init, and few programs call many of these. */
static bool is_found_on_first_use(uint32_t function)
{
    return chain_is_rare(function) || function_class(function) == CLASS_FILE ||
           function_class(function) == CLASS_MANAGEMENT;
}

int chain_bind(void)
{
    /* Tools define PMPI_Init too, as we do, but leave this one to MPI. */
    static const char proof[] = "PMPI_Get_library_version";
    bool several;
    void *provider = open_sole_provider(proof, &several);
    if (provider)
        dlclose(provider);
    adopt_private_library();
    if (several || !chain_symbol(proof))
        return -1;

    for (enum chain_entry entry = 0; entry <= CHAIN_PMPI; entry++) {
        for (uint32_t function = FUNCTION_NONE + 1; function < FUNCTION_COUNT; function++) {
            if (is_found_on_first_use(function))
                continue;
            chain_function next = (chain_function)chain_symbol(symbol_name(entry, function).text);
            __atomic_store_n(&chain_next[entry][function], next ? next : (chain_function)absent,
                             __ATOMIC_RELAXED);
        }
    }
    return 0;
}
