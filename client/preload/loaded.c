#include "client/preload/loaded.h"

#include "client/preload/compiler.h"
#include "client/preload/loader_lock.h"

#include <dlfcn.h>

extern INTERNAL const Elf64_Ehdr __ehdr_start;

struct search {
    uintptr_t address;
    const char *name;
    const struct elf_module *after; /* NULL once it has been passed */
    struct elf_module found;
};

static int match_address(struct dl_phdr_info *loaded, size_t size, void *context)
{
    (void)size;
    struct search *search = context;
    if (!elf_holds(loaded, search->address))
        return 0;
    search->found = elf_read(loaded);
    search->found.loaded.dlpi_name = loaded->dlpi_name;
    return 1;
}

struct elf_module loaded_at(const void *address)
{
    struct search search = {.address = (uintptr_t)address};
    dl_iterate_phdr(match_address, &search);
    return search.found;
}

bool loaded_is_ours(const void *address)
{
    const struct dl_phdr_info ours = {
        .dlpi_addr = (uintptr_t)&__ehdr_start,
        .dlpi_phdr = (const void *)((const char *)&__ehdr_start + __ehdr_start.e_phoff),
        .dlpi_phnum = __ehdr_start.e_phnum};
    return elf_holds(&ours, (uintptr_t)address);
}

void *loaded_symbol(const struct elf_module *module, const char *name)
{
    const uint32_t index = elf_find(module, name);
    return index ? (void *)(module->loaded.dlpi_addr + module->symbols[index].st_value) : NULL;
}

static int match_name(struct dl_phdr_info *loaded, size_t size, void *context)
{
    (void)size;
    struct search *search = context;
    if (search->after) {
        if (loaded->dlpi_phdr == search->after->loaded.dlpi_phdr)
            search->after = NULL;
        return 0;
    }
    const struct elf_module module = elf_read(loaded);
    if (!loaded_symbol(&module, search->name))
        return 0;
    search->found = module;
    return 1;
}

struct elf_module loaded_defining(const char *name, const struct elf_module *after)
{
    struct search search = {.name = name, .after = after};
    dl_iterate_phdr(match_name, &search);
    return search.found;
}

static int read_counts(struct dl_phdr_info *loaded, size_t size, void *context)
{
    (void)size;
    struct loaded_counts *counts = context;
    STORE_RELAXED(counts->loads, loaded->dlpi_adds);
    STORE_RELAXED(counts->unloads, loaded->dlpi_subs);
    return 1;
}

struct loaded_counts loaded_counts(void)
{
    static struct loaded_counts last;
    LOADER_LOCK(is_held);
    if (is_held)
        dl_iterate_phdr(read_counts, &last);
    return (struct loaded_counts){LOAD_RELAXED(last.loads), LOAD_RELAXED(last.unloads)};
}

void *loaded_dlsym(void *scope, const char *name)
{
    void *address = dlsym(scope, name);
    if (!address)
        dlerror();
    return address;
}

void *loaded_dlopen(const char *path)
{
    void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    if (!library)
        dlerror();
    return library;
}

void *loaded_dlsym_in(const char *path, const char *name)
{
    void *library = loaded_dlopen(path);
    void *address = library ? loaded_dlsym(library, name) : NULL;
    if (library)
        dlclose(library);
    return address;
}
