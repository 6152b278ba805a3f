/* runtime.c - a runtime that was there when the process started serves every module.
 * Otherwise modules bring their own, and Python's packages often one renamed copy each. A call that
 * went to another copy than the module's other calls do would corrupt the program's results. So we
 * look where the loader has bound those, and only if it has bound none ask where it would. */
#include "client/openmp/runtime.h"

#include "client/openmp/meter.h"
#include "client/openmp/relays.h"
#include "client/preload/compiler.h"
#include "client/preload/loaded.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { RECENT_MODULES = 4 };

/* Bound when we are loaded, or never. */
extern void marker_at_start(void) __asm__(RUNTIME_MARKER) __attribute__((weak));

#define ENTRY_NAME(name, ...) "GOMP_" #name,
static const char *const entry_names[ENTRY_COUNT] = {EACH_ENTRY(ENTRY_NAME)};

/* Threads that race to fill this write the same values. */
static struct {
    bool is_ready;
    struct runtime runtime;
    void *entries[ENTRY_COUNT];
} global;

static PER_THREAD const struct runtime *entered;
static PER_THREAD struct {
    uint64_t unloads; /* after another, an address may be of a different module */
    uint32_t next;
    struct runtime runtimes[RECENT_MODULES];
} recent;

bool runtime_is_global(void)
{
    return marker_at_start;
}

bool runtime_admits_tools(void)
{
    const char *setting = getenv("OMP_TOOL");
    return !setting || !*setting || strcasecmp(setting, "enabled") == 0;
}

static struct runtime describe(struct elf_module provider)
{
    struct runtime runtime = {
        .max_threads = (int (*)(void))loaded_symbol(&provider, "omp_get_max_threads"),
        .team_threads = (int (*)(void))loaded_symbol(&provider, "omp_get_num_threads"),
        .thread_number = (int (*)(void))loaded_symbol(&provider, "omp_get_thread_num"),
        .provider = provider,
    };
    runtime.is_timed = runtime.max_threads && runtime.team_threads && runtime.thread_number &&
                       !loaded_symbol(&provider, RUNTIME_OMPT_MARKER) && runtime_admits_tools() &&
                       meter_has_hook();
    return runtime;
}

/* All at once, by the thread that starts the first region: dlsym may wait, see loaded.h. */
static COLD void bind_global(void)
{
    KEEP_ERRNO;
    for (size_t entry = 0; entry < ENTRY_COUNT; entry++)
        global.entries[entry] = loaded_dlsym(RTLD_NEXT, entry_names[entry]);
    global.runtime = describe(loaded_at(loaded_dlsym(RTLD_NEXT, RUNTIME_MARKER)));
    STORE_RELEASE(global.is_ready, true);
}

static struct elf_module provider_bound_in(const struct elf_module *user,
                                           const struct elf_module *ours,
                                           const Elf64_Rela *relocations, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *name = user->names + user->symbols[ELF64_R_SYM(relocations[i].r_info)].st_name;
        if (strncmp(name, "GOMP_", strlen("GOMP_")) != 0 &&
            strncmp(name, "omp_", strlen("omp_")) != 0)
            continue;
        const uintptr_t bound =
            *(const uintptr_t *)(user->loaded.dlpi_addr + relocations[i].r_offset);
        /* Until its first call, a lazy binding leads back into the module. */
        if (elf_holds(&user->loaded, bound) || elf_holds(&ours->loaded, bound))
            continue;
        const struct elf_module provider = loaded_at((const void *)bound);
        if (loaded_symbol(&provider, RUNTIME_MARKER))
            return provider;
    }
    return (struct elf_module){0};
}

static struct elf_module provider_bound(const struct elf_module *user)
{
    const struct elf_module ours = loaded_at(&global);
    const struct elf_module provider =
        provider_bound_in(user, &ours, user->calls, user->call_count);
    return provider.symbols
               ? provider
               : provider_bound_in(user, &ours, user->relocations, user->relocation_count);
}

static struct elf_module provider_in_reach(const struct elf_module *user)
{
    void *marker = loaded_dlsym(RTLD_NEXT, RUNTIME_MARKER);
    if (!marker && user->symbols)
        marker = loaded_dlsym_in(user->loaded.dlpi_name, RUNTIME_MARKER);
    return marker ? loaded_at(marker) : loaded_defining(RUNTIME_MARKER, NULL);
}

static void span_code(struct runtime *runtime, const struct elf_module *user, uintptr_t code)
{
    for (size_t i = 0; i < user->loaded.dlpi_phnum; i++) {
        const Elf64_Phdr *part = &user->loaded.dlpi_phdr[i];
        const uintptr_t start = user->loaded.dlpi_addr + part->p_vaddr;
        if (part->p_type == PT_LOAD && code - start < part->p_memsz) {
            runtime->code_start = start;
            runtime->code_end = start + part->p_memsz;
        }
    }
}

static COLD const struct runtime *discover(const void *code, enum gomp_entry entry)
{
    KEEP_ERRNO;
    const struct elf_module user = loaded_at(code);
    /* After a tail call the return address is not in the module that called. It may be in the
     * runtime, if that called the module. */
    struct elf_module provider =
        entry_is_wait(entry) && loaded_symbol(&user, RUNTIME_MARKER) ? user : provider_bound(&user);
    if (!provider.symbols && entered && !entry_starts_region(entry))
        return entered;
    if (!provider.symbols)
        provider = provider_in_reach(&user);
    struct runtime *runtime = &recent.runtimes[recent.next++ % RECENT_MODULES];
    *runtime = describe(provider);
    if (provider.symbols)
        span_code(runtime, &user, (uintptr_t)code);
    if (runtime->is_timed && !entry_is_wait(entry))
        relays_insert(&user, &provider);
    return runtime;
}

static bool serves(const struct runtime *runtime, const void *code)
{
    return runtime->code_start <= (uintptr_t)code && (uintptr_t)code < runtime->code_end;
}

/* The code is our own after a tail call from a region's function. */
static const struct runtime *private_runtime_of(const void *code, enum gomp_entry entry)
{
    if (entered && (serves(entered, code) || loaded_is_ours(code)))
        return entered;
    const uint64_t unloads = loaded_counts().unloads;
    for (size_t i = 0; i < RECENT_MODULES; i++) {
        if (unloads != recent.unloads)
            recent.runtimes[i].code_end = 0;
        if (serves(&recent.runtimes[i], code))
            return &recent.runtimes[i];
    }
    recent.unloads = unloads;
    return discover(code, entry);
}

const struct runtime *runtime_of(const void *code, enum gomp_entry entry)
{
    if (!marker_at_start)
        return private_runtime_of(code, entry);
    if (UNLIKELY(!LOAD_ACQUIRE(global.is_ready)))
        bind_global();
    return &global.runtime;
}

/* The caller took our definition to mean that a runtime is loaded. Skipping its region would
 * silently corrupt its results, so we find or load one. */
static COLD void *entry_anywhere(const char *name)
{
    KEEP_ERRNO;
    const struct elf_module ours = loaded_at(&global), provider = loaded_defining(name, &ours);
    if (provider.symbols)
        return loaded_symbol(&provider, name);
    void *library = dlopen("libgomp.so.1", RTLD_LAZY);
    return library ? loaded_dlsym(library, name) : NULL;
}

void *runtime_entry(const struct runtime *runtime, enum gomp_entry entry)
{
    void *address = marker_at_start ? global.entries[entry]
                                    : loaded_symbol(&runtime->provider, entry_names[entry]);
    return address ? address : entry_anywhere(entry_names[entry]);
}

const struct runtime *runtime_enter(const struct runtime *runtime)
{
    const struct runtime *before = entered;
    entered = runtime;
    return before;
}
