/* reveal_symbols.c - a program may probe at any time, even in a constructor that runs before ours,
 * and remember the answer. So we never take back a function that it could have found: those that an
 * MPI may lack have a hidden version from the start, which the loader passes over, and we reveal
 * the ones that turn out to exist. References that were bound past us meanwhile are left to
 * bypass.c. An indirect function could answer NULL by itself, but the loader complains when MPI's
 * own libraries, which it relocates before us, refer to one. */
#include "client/hook/mpi/reveal_symbols.h"

#include "client/hook/base/heap.h"
#include "client/hook/base/settings.h"
#include "client/hook/mpi/bypass.h"
#include "client/hook/mpi/exports.h"
#include "client/hook/mpi/next_symbol.h"
#include "client/hook/mpi/providers.h"

enum {
    MOST_ATTEMPTS = 4,
    VERSION_VISIBLE = VER_NDX_GLOBAL,
    VERSION_HIDDEN = 0x8000 | 3, /* the second of versions.map */
};

int PMPI_Get_library_version(char *, int *) __attribute__((weak, visibility("default")));

struct survey {
    struct exports *exports;
    bool is_past_hook;
};

static int add_definitions(struct dl_phdr_info *loaded, size_t size, void *context)
{
    (void)size;
    struct survey *survey = context;
    struct exports *exports = survey->exports;
    if (!survey->is_past_hook) {
        survey->is_past_hook = loaded->dlpi_addr == exports->hook.loaded.dlpi_addr;
        return 0;
    }
    const struct elf_module module = elf_read(loaded);
    for (uint32_t i = 0; i < exports->count; i++) {
        struct export *row = &exports->rows[i];
        const uint32_t index =
            row->name_hash ? elf_find_hashed(&module, exports_name(exports, i), row->name_hash) : 0;
        if (!index)
            continue;
        row->definitions++;
        row->definition = loaded->dlpi_addr + module.symbols[index].st_value;
        if (module.symbols == exports->mpi.symbols)
            row->in_mpi = index;
    }
    return 0;
}

/* MPI_x has one only where it is an alias of PMPI_x. */
static void find_substitutes(struct exports *exports)
{
    const Elf64_Sym *theirs = exports->mpi.symbols;
    for (uint32_t i = 0; i < exports->count; i++) {
        struct export *row = &exports->rows[i];
        const char *name = exports_name(exports, i);
        if (name[0] != 'P' || !row->in_mpi || row->definitions != 1)
            continue;
        row->substitute = exports_wrapper(exports, i);
        struct export *plain = &exports->rows[elf_find(&exports->hook, name + 1)];
        if (plain->in_mpi && theirs[plain->in_mpi].st_value == theirs[row->in_mpi].st_value &&
            ELF64_ST_TYPE(theirs[plain->in_mpi].st_info) == STT_FUNC)
            plain->substitute = row->substitute;
    }
}

static bool is_wanted(const struct export *row, const char *name)
{
    if (name[0] == 'm')
        return row->definitions > 0;
    return row->in_mpi && (name[0] == 'P' || !next_symbol_has_layer);
}

/* Without us, the global scope would lack a private MPI's functions, and a module that is loaded
 * later would reach its own library, such as a serial stand-in. Those that use the MPI still come
 * to us, by its symbols. */
static bool is_in_the_way(const struct export *row, const char *name, bool may_hide)
{
    return may_hide && name[0] == 'M' && row->substitute && row->definitions == 1;
}

static bool unprotect_versions(const struct elf_module *hook)
{
    return hook->versions &&
           elf_unprotect(hook, hook->versions, hook->hash[1] * sizeof *hook->versions);
}

static void protect_versions(const struct elf_module *hook)
{
    elf_protect(hook, hook->versions, hook->hash[1] * sizeof *hook->versions);
}

static bool set_versions(const struct exports *exports, bool may_hide)
{
    if (!unprotect_versions(&exports->hook))
        return false;
    for (uint32_t i = 0; i < exports->count; i++) {
        const struct export *row = &exports->rows[i];
        if (is_in_the_way(row, exports_name(exports, i), may_hide))
            STORE_RELAXED(exports->hook.versions[i], VERSION_HIDDEN);
        else if (row->is_wanted)
            STORE_RELAXED(exports->hook.versions[i], VERSION_VISIBLE);
    }
    protect_versions(&exports->hook);
    return true;
}

static bool rebind(struct exports *exports)
{
    for (int i = 0; i < MOST_ATTEMPTS; i++) {
        exports->loads = loaded_counts().loads;
        /* A look-up waits for the loads that are under way. */
        next_symbol_in_mpi(PROVIDERS_MPI_MARKER);
        if (bypass_rebind(exports))
            return true;
    }
    return false;
}

static bool reveal(void)
{
    struct exports exports = {.hook = loaded_at(next_symbols)};
    if (!exports.hook.hash || !next_symbol_find_mpi(&exports.mpi))
        return false;
    bypass_watch(&exports.mpi);
    exports.count = exports.hook.hash[1];
    if (!(exports.rows = heap_alloc(exports.count * sizeof *exports.rows)))
        return false;
    for (uint32_t i = 0; i < exports.count; i++) {
        const char *name = exports_name(&exports, i);
        if (exports.hook.symbols[i].st_shndx != SHN_UNDEF && exports_is_of_mpi(name))
            exports.rows[i].name_hash = elf_name_hash(name);
    }
    dl_iterate_phdr(add_definitions, &(struct survey){.exports = &exports});
    find_substitutes(&exports);
    for (uint32_t i = 0; i < exports.count; i++)
        exports.rows[i].is_wanted = is_wanted(&exports.rows[i], exports_name(&exports, i));

    const bool may_hide =
        !next_symbol_global(PROVIDERS_MPI_MARKER) && !LOAD_RELAXED(next_symbol_is_relied_on);
    const bool redirected = bypass_redirect(&exports);
    set_versions(&exports, false);
    if (rebind(&exports) && redirected && may_hide)
        set_versions(&exports, true);
    heap_free(exports.rows, exports.count * sizeof *exports.rows);
    return true;
}

void reveal_symbols(void)
{
    KEEP_ERRNO;
    /* Two threads may each begin a session, and one would protect the page under the other. */
    static bool taken;
    if (!__atomic_exchange_n(&taken, true, __ATOMIC_ACQUIRE))
        STORE_RELEASE(taken, settings_are_disabled() || reveal());
}

/* If MPI is loaded later, this may be the first that we hear of it. */
static void reveal_session_init(void)
{
    static const char name[] = "PMPI_Session_init";
    const struct elf_module hook = loaded_at(next_symbols);
    if (!hook.hash || !unprotect_versions(&hook))
        return;
    hook.versions[elf_find(&hook, name)] = VERSION_VISIBLE;
    hook.versions[elf_find(&hook, name + 1)] = VERSION_VISIBLE;
    protect_versions(&hook);
}

static __attribute__((constructor)) void reveal_at_load(void)
{
    KEEP_ERRNO;
    if (PMPI_Get_library_version)
        reveal_symbols();
    else if (providers_count("MPI_Init") == 0)
        reveal_session_init();
}
