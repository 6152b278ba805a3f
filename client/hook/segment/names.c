/* names.c - a module is described inside the loader's walk, where it cannot be unloaded. */
#include "client/hook/segment/names.h"

#include "client/hook/base/procfs.h"
#include "client/hook/segment/rows.h"
#include "client/preload/elf.h"
#include "client/preload/loader_lock.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static struct {
    pthread_mutex_t lock; /* a signal handler that calls MPI_Abort may find it held */
    struct segment_labels *table;
    /* The modules that were met since the last unload, by row. */
    const void *headers[SEGMENT_MODULES];
    uint64_t unloads;
    bool is_mpi4py[SEGMENT_MODULES + 1];
} names = {.lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP};

void names_open(struct segment_labels *table)
{
    if (rows_populate(table, offsetof(struct segment_labels, modules)))
        names.table = table;
}

static void describe(struct segment_module *module, const struct dl_phdr_info *loaded)
{
    const char *name = loaded->dlpi_name;
    char folder[SEGMENT_TEXT_BYTES];
    if (!name[0])
        procfs_executable(module->path, sizeof module->path);
    else if (name[0] == '/' || !getcwd(folder, sizeof folder) ||
             snprintf(module->path, sizeof module->path, "%s/%s", folder, name) >=
                 (int)sizeof module->path)
        strncpy(module->path, name, sizeof module->path - 1);
    module->build_id_bytes =
        (uint32_t)elf_build_id(loaded, module->build_id, sizeof module->build_id);
}

static uint16_t row_of(const struct dl_phdr_info *loaded, uint32_t most)
{
    struct segment_labels *table = names.table;
    if (names.unloads != loaded->dlpi_subs)
        memset((void *)names.headers, 0, table->used.modules * sizeof *names.headers);
    names.unloads = loaded->dlpi_subs;
    for (uint32_t i = 0; i < table->used.modules; i++) {
        if (names.headers[i] == loaded->dlpi_phdr)
            return (uint16_t)(i + 1);
    }
    struct segment_module module = {0};
    describe(&module, loaded);
    uint32_t row = 0;
    while (row < table->used.modules && memcmp(&table->modules[row], &module, sizeof module) != 0)
        row++;
    if (row == table->used.modules) {
        if (row >= most || !rows_populate(&table->modules[row], sizeof module))
            return 0;
        table->modules[row] = module;
        table->lacks_site[row] = true;
        names.is_mpi4py[row + 1] = strstr(module.path, "/mpi4py/MPI.") != NULL;
        SEGMENT_ADD(table->used.modules, 1);
    }
    names.headers[row] = loaded->dlpi_phdr;
    return (uint16_t)(row + 1);
}

struct search {
    uintptr_t address;
    uint32_t most_modules;
    bool is_site;
    union segment_site site;
};

static int locate(struct dl_phdr_info *loaded, size_t size, void *context)
{
    (void)size;
    struct search *search = context;
    const uintptr_t offset = search->address - loaded->dlpi_addr;
    if (offset > UINT32_MAX || !elf_holds(loaded, search->address))
        return 0;
    pthread_mutex_lock(&names.lock);
    search->site.module = row_of(loaded, search->most_modules);
    if (search->site.module && search->is_site)
        SEGMENT_SET(names.table->lacks_site[search->site.module - 1], false);
    pthread_mutex_unlock(&names.lock);
    search->site.offset = search->site.module ? (uint32_t)offset : 0;
    return 1;
}

static union segment_site locate_within(const void *address, uint32_t most_modules, bool is_site)
{
    KEEP_ERRNO;
    struct search search = {(uintptr_t)address, most_modules, .is_site = is_site};
    LOADER_LOCK(is_held);
    if (names.table && is_held)
        dl_iterate_phdr(locate, &search);
    return search.site;
}

union segment_site names_locate(const void *address)
{
    return locate_within(address, SEGMENT_FIRST_MODULES, true);
}

union segment_site names_locate_frame(const void *address)
{
    return locate_within(address, SEGMENT_FIRST_MODULES, false);
}

union segment_site names_locate_costly(const void *address)
{
    return locate_within(address, SEGMENT_MODULES, true);
}

bool names_modules_must_earn(void)
{
    const uint32_t used = names.table ? LOAD_RELAXED(names.table->used.modules) : 0;
    return used >= SEGMENT_FIRST_MODULES && used < SEGMENT_MODULES;
}

bool names_communicators_must_earn(void)
{
    const uint32_t used = names.table ? LOAD_RELAXED(names.table->used.communicators) : 0;
    return used >= SEGMENT_FIRST_COMMUNICATORS && used < SEGMENT_COMMUNICATORS;
}

bool names_is_mpi4py(uint16_t module)
{
    return names.is_mpi4py[module];
}

uint16_t names_add_communicator(const struct segment_communicator *communicator, bool has_earned)
{
    struct segment_labels *table = names.table;
    uint16_t row = 0;
    pthread_mutex_lock(&names.lock);
    if (table &&
        (has_earned ? names_communicators_must_earn()
                    : table->used.communicators < SEGMENT_FIRST_COMMUNICATORS) &&
        rows_populate(&table->communicators[table->used.communicators], sizeof *communicator)) {
        table->communicators[table->used.communicators] = *communicator;
        SEGMENT_ADD(table->used.communicators, 1);
        row = (uint16_t)table->used.communicators;
    }
    pthread_mutex_unlock(&names.lock);
    return row;
}

void names_rename(uint16_t row, const char name[SEGMENT_NAME_BYTES])
{
    memcpy(names.table->communicators[row - 1].name, name, SEGMENT_NAME_BYTES);
}
