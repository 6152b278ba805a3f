/* next_symbol.c - where a call would have gone without us. A handle must reach only the MPI that
 * made it. Usually the call goes to the next definition in the global scope. But:
 * - a module opened with RTLD_LOCAL, such as mpi4py, brings an MPI that the global scope lacks;
 * - two such modules may bring different ones, or a serial stand-in. Then only the caller's own
 *   dependencies tell;
 * - a translation layer defines MPI_x with handles of its own, and may open the real MPI in either
 *   scope. PMPI_x then leads to another library than MPI_x does. */
#include "client/hook/mpi/next_symbol.h"

#include "client/hook/base/handle_map.h"
#include "client/hook/mpi/providers.h"

#include <dlfcn.h>
#include <string.h>

enum { CALLER_BITS = 9 };

mpi_function next_symbols[ENTRY_POINTS][FUNCTION_COUNT];
bool next_symbol_has_layer;
bool next_symbol_is_relied_on;

/* The only MPI outside the global scope, if that has none. Never closed. */
static void *private_library;

/* The MPI_Init of whatever was started last, if the global scope then had none. */
static void *private_start;

static void adopt_private_library(void)
{
    if (LOAD_ACQUIRE(private_library) || loaded_dlsym(RTLD_NEXT, PROVIDERS_MPI_MARKER))
        return;
    void *library = providers_open_sole(PROVIDERS_DEFINING, "MPI_Init");
    if (library && loaded_dlsym(library, PROVIDERS_MPI_MARKER))
        STORE_RELEASE(private_library, library);
    else if (library)
        dlclose(library);
}

struct symbol_name {
    char text[64];
};

/* The MPI's own MPI_x may lead back to us: see bypass.c. It was then an alias of PMPI_x. */
static void *look_past_us(void *scope, const char *name)
{
    void *address = loaded_dlsym(scope, name);
    if (!loaded_is_ours(address))
        return address;
    struct symbol_name alias = {"P"};
    strncat(alias.text, name, sizeof alias.text - sizeof "P");
    return loaded_dlsym(scope, alias.text);
}

void *next_symbol_global(const char *name)
{
    return look_past_us(RTLD_NEXT, name);
}

void *next_symbol_in_mpi(const char *name)
{
    void *address = next_symbol_global(name);
    void *library = LOAD_ACQUIRE(private_library);
    return !address && library ? look_past_us(library, name) : address;
}

static int absent(void)
{
    return NEXT_SYMBOL_NO_MPI;
}

static struct symbol_name symbol_name(enum entry_point entry, uint32_t function)
{
    static const char *const affixes[ENTRY_POINTS][2] = {
        [ENTRY_MPI] = {"MPI", ""},         [ENTRY_PMPI] = {"PMPI", ""},
        [ENTRY_MPI_LARGE] = {"MPI", "_c"}, [ENTRY_PMPI_LARGE] = {"PMPI", "_c"},
        [ENTRY_MPIX] = {"MPIX", ""},       [ENTRY_PMPIX] = {"PMPIX", ""},
    };
    struct symbol_name name;
    char *end = stpcpy(name.text, affixes[entry][0]);
    stpcpy(stpcpy(end, function_name(function) + strlen("MPI")), affixes[entry][1]);
    return name;
}

static void *sole_symbol(enum providers_role role, const char *name)
{
    void *library = providers_open_sole(role, name);
    void *address = library ? loaded_dlsym(library, name) : NULL;
    if (library)
        dlclose(library);
    return address;
}

/* After a tail call, the return address is not in the module that called. A tool before us sees
 * its own definition. */
static void *callers_symbol(const void *caller, const char *name)
{
    void *address = providers_seen_from(caller, name);
    if (!address || providers_precedes_us(address))
        address = sole_symbol(PROVIDERS_IMPORTING, name);
    return address || next_symbol_has_layer ? address : sole_symbol(PROVIDERS_DEFINING, name);
}

struct callers_next {
    const void *caller;
    const mpi_function *place;
    mpi_function next;
    uint64_t unloads;
};

/* Keeps `next`, or fetches it if it is NULL. */
static mpi_function exchange(const mpi_function *place, const void *caller, mpi_function next)
{
    static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP; /* for signal handlers */
    static struct callers_next known[1 << CALLER_BITS];
    struct callers_next *kept =
        &known[handle_hash((uintptr_t)caller + (uintptr_t)place, CALLER_BITS)];
    const uint64_t unloads = loaded_counts().unloads;
    pthread_mutex_lock(&lock);
    if (next)
        *kept = (struct callers_next){caller, place, next, unloads};
    else if (kept->caller == caller && kept->place == place && kept->unloads == unloads)
        next = kept->next;
    pthread_mutex_unlock(&lock);
    return next;
}

mpi_function next_symbol_recall(const mpi_function *place, const void *caller)
{
    return exchange(place, caller, NULL);
}

mpi_function next_symbol_find_by_caller(const mpi_function *place, const void *caller,
                                        const char *name)
{
    const mpi_function next = (mpi_function)callers_symbol(caller, name);
    return next ? exchange(place, caller, next) : NULL;
}

/* Whether the program started a private library that is not the MPI which we see: a stand-in, or a
 * layer that has since opened one. */
static bool started_another(void)
{
    const void *start = LOAD_RELAXED(private_start);
    return start && !loaded_is_ours(start) && start != next_symbol_in_mpi("MPI_Init");
}

static void *entry_symbol(enum entry_point entry, const char *name)
{
    return next_symbol_is_layer(entry) ? next_symbol_global(name) : next_symbol_in_mpi(name);
}

static COLD mpi_function resolve(enum entry_point entry, enum function_id function,
                                 const void *caller)
{
    KEEP_ERRNO;
    mpi_function *place = &next_symbols[entry][function];
    mpi_function next = next_symbol_recall(place, caller);
    if (next)
        return next;
    const bool starts = function == FUNCTION_Init || function == FUNCTION_Init_thread ||
                        function == FUNCTION_Session_init;
    if (starts && !providers_seen_from(caller, PROVIDERS_MPI_MARKER))
        STORE_RELAXED(next_symbol_is_relied_on, true);
    if (starts && entry == ENTRY_MPI)
        STORE_RELAXED(private_start,
                      next_symbol_global("MPI_Init") ? NULL : callers_symbol(caller, "MPI_Init"));
    adopt_private_library();
    const struct symbol_name name = symbol_name(entry, function);
    const bool by_caller = started_another();
    if (by_caller && (next = next_symbol_find_by_caller(place, caller, name.text)))
        return next;
    next = (mpi_function)entry_symbol(entry, name.text);
    if (!next)
        next = next_symbol_find_by_caller(place, caller, name.text);
    else if (!by_caller)
        STORE_RELAXED(*place, next);
    return next ? next : (mpi_function)absent;
}

mpi_function next_symbol_find(enum entry_point entry, enum function_id function, const void *caller)
{
    mpi_function next = LOAD_RELAXED(next_symbols[entry][function]);
    return next ? next : resolve(entry, function, caller);
}

static bool is_in(const struct elf_module *module, const void *address)
{
    return elf_holds(&module->loaded, (uintptr_t)address);
}

/* A layer must define every function that takes a handle, and may find its MPI only as it runs. A
 * tool can look the same, unless the program was linked to the MPI itself. Taken for a layer, it
 * loses nothing: its calls of PMPI_x are counted. */
static bool is_behind_layer(const struct elf_module *mpi)
{
    const void *start = next_symbol_in_mpi("MPI_Init");
    const bool is_direct =
        is_in(mpi, next_symbol_in_mpi("MPI_Comm_rank")) &&
        (is_in(mpi, start) || is_in(mpi, providers_seen_from(start, PROVIDERS_MPI_MARKER)));
    return !is_direct && !is_in(mpi, providers_linked_to_program("MPI_Comm_rank"));
}

bool next_symbol_find_mpi(struct elf_module *mpi)
{
    adopt_private_library();
    if (providers_count(PROVIDERS_MPI_MARKER) != 1 || started_another())
        return false;
    *mpi = loaded_at(next_symbol_in_mpi(PROVIDERS_MPI_MARKER));
    if (!is_in(mpi, next_symbol_in_mpi("PMPI_Comm_rank")))
        return false;
    next_symbol_has_layer = is_behind_layer(mpi);
    return true;
}

/* Wrappers of the others call next_symbols with no check. */
static bool may_stay_unbound(enum entry_point entry, uint32_t function)
{
    return entry > ENTRY_PMPI || next_symbol_is_layer(entry) ||
           function_has(function, TRAIT_RARE) || function_class(function) == CLASS_FILE ||
           function_class(function) == CLASS_MANAGEMENT;
}

/* All that the MPI has is looked up now: later, dlsym could wait for a constructor that waits for
 * the caller. A look-up that fails is slow, so those are left out. */
int next_symbol_bind(void)
{
    struct elf_module mpi;
    if (!next_symbol_find_mpi(&mpi))
        return -1;
    for (enum entry_point entry = 0; entry < ENTRY_POINTS; entry++) {
        for (uint32_t function = FUNCTION_NONE + 1; function < FUNCTION_COUNT; function++) {
            const struct symbol_name name = symbol_name(entry, function);
            const bool is_optional = may_stay_unbound(entry, function);
            if (is_optional && !elf_find(&mpi, name.text))
                continue;
            const mpi_function next = (mpi_function)entry_symbol(entry, name.text);
            if (next || !is_optional)
                STORE_RELAXED(next_symbols[entry][function], next ? next : (mpi_function)absent);
        }
    }
    return 0;
}
