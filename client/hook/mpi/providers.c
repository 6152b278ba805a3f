#include "client/hook/mpi/providers.h"

#include "client/preload/compiler.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>

struct search {
    uintptr_t address; /* find the module that holds this, or if it is 0... */
    const char *name;  /* ...one that has this role for this symbol, after `skip` of them */
    enum providers_role role;
    unsigned skip;
    char *path; /* PATH_MAX bytes, or NULL */
};

static bool is_sought(struct search *search, const struct dl_phdr_info *loaded)
{
    if (search->address)
        return elf_holds(loaded, search->address);
    if (loaded_is_ours(loaded->dlpi_phdr))
        return false;
    const struct elf_module module = elf_read(loaded);
    const bool has_role = search->role == PROVIDERS_IMPORTING ? elf_imports(&module, search->name)
                                                              : elf_find(&module, search->name);
    return has_role && search->skip-- == 0;
}

static int match(struct dl_phdr_info *loaded, size_t size, void *context)
{
    (void)size;
    struct search *search = context;
    if (!is_sought(search, loaded))
        return 0;
    if (search->path)
        snprintf(search->path, PATH_MAX, "%s", loaded->dlpi_name);
    return 1;
}

enum place { PLACE_UNKNOWN, PLACE_BEFORE_US, PLACE_FROM_US_ON };

static int find_place(struct dl_phdr_info *loaded, size_t size, void *address)
{
    (void)size;
    if (loaded_is_ours(loaded->dlpi_phdr))
        return PLACE_FROM_US_ON;
    return elf_holds(loaded, (uintptr_t)address) ? PLACE_BEFORE_US : PLACE_UNKNOWN;
}

bool providers_precedes_us(const void *address)
{
    return dl_iterate_phdr(find_place, (void *)address) == PLACE_BEFORE_US;
}

unsigned providers_count(const char *name)
{
    struct search search = {.name = name, .role = PROVIDERS_DEFINING, .skip = UINT_MAX};
    dl_iterate_phdr(match, &search);
    return UINT_MAX - search.skip;
}

/* dlopen comes after the walk: inside it, it would take the loader's locks in the wrong order.
 * The executable has no path. Its handle would stand for the global scope, which has us in it. */
void *providers_seen_from(const void *address, const char *name)
{
    char path[PATH_MAX];
    struct search search = {.address = (uintptr_t)address, .path = path};
    return address && !loaded_is_ours(address) && dl_iterate_phdr(match, &search) && *path
               ? loaded_dlsym_in(path, name)
               : NULL;
}

static int read_first(struct dl_phdr_info *loaded, size_t size, void *module)
{
    (void)size;
    *(struct elf_module *)module = elf_read(loaded);
    return 1;
}

void *providers_linked_to_program(const char *name)
{
    struct elf_module program = {0};
    dl_iterate_phdr(read_first, &program);
    void *address = NULL;
    const char *needed;
    for (size_t i = 0; !address && (needed = elf_dynamic_text(&program, DT_NEEDED, i)); i++)
        address = loaded_dlsym_in(needed, name);
    return loaded_is_ours(address) ? NULL : address;
}

void *providers_open_sole(enum providers_role role, const char *name)
{
    const void *first = loaded_dlsym(RTLD_DEFAULT, name);
    const void *next = loaded_dlsym(RTLD_NEXT, name);
    void *sole = NULL, *definition = NULL;
    bool several = false;
    char path[PATH_MAX];
    for (unsigned i = 0; !several; i++) {
        struct search search = {.name = name, .role = role, .skip = i, .path = path};
        if (!dl_iterate_phdr(match, &search))
            return sole;
        void *library = *path ? loaded_dlopen(path) : NULL;
        if (!library)
            continue;
        void *address = loaded_dlsym(library, name);
        const bool counts =
            address && address != first && address != next && !providers_precedes_us(address);
        if (counts && !sole) {
            sole = library;
            definition = address;
            continue;
        }
        several = counts && address != definition;
        dlclose(library);
    }
    dlclose(sole);
    return NULL;
}
