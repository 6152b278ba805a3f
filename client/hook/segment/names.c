/* names.c - a module is described inside the loader's walk, where it cannot be unloaded. */
#include "client/hook/segment/names.h"

#include "client/hook/base/procfs.h"
#include "client/hook/segment/rows.h"
#include "client/preload/elf.h"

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
} labels = {.lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP};

void labels_open(struct segment_labels *table)
{
    if (tally_back(table, offsetof(struct segment_labels, modules)))
        labels.table = table;
}

static void describe(struct segment_module *module, const struct dl_phdr_info *loaded)
{
    const char *name = loaded->dlpi_name;
    char folder[SEGMENT_TEXT_BYTES];
    if (!name[0])
        kernel_executable(module->path, sizeof module->path);
    else if (name[0] == '/' || !getcwd(folder, sizeof folder) ||
             snprintf(module->path, sizeof module->path, "%s/%s", folder, name) >=
                 (int)sizeof module->path)
        strncpy(module->path, name, sizeof module->path - 1);
    module->build_id_bytes =
        (uint32_t)module_build_id(loaded, module->build_id, sizeof module->build_id);
}

static uint16_t row_of(const struct dl_phdr_info *loaded)
{
    struct segment_labels *table = labels.table;
    if (labels.unloads != loaded->dlpi_subs)
        memset((void *)labels.headers, 0, sizeof labels.headers);
    labels.unloads = loaded->dlpi_subs;
    for (uint32_t i = 0; i < table->used.modules; i++) {
        if (labels.headers[i] == loaded->dlpi_phdr)
            return (uint16_t)(i + 1);
    }
    struct segment_module module = {0};
    describe(&module, loaded);
    uint32_t row = 0;
    while (row < table->used.modules && memcmp(&table->modules[row], &module, sizeof module) != 0)
        row++;
    if (row == table->used.modules) {
        if (row == SEGMENT_MODULES || !tally_back(&table->modules[row], sizeof module))
            return 0;
        table->modules[row] = module;
        labels.is_mpi4py[row + 1] = strstr(module.path, "/mpi4py/MPI.") != NULL;
        TALLY_ADD(table->used.modules, 1);
    }
    labels.headers[row] = loaded->dlpi_phdr;
    return (uint16_t)(row + 1);
}

struct search {
    uintptr_t address;
    union segment_site site;
};

static int locate(struct dl_phdr_info *loaded, size_t size, void *context)
{
    (void)size;
    struct search *search = context;
    const uintptr_t offset = search->address - loaded->dlpi_addr;
    if (offset > UINT32_MAX || !module_holds(loaded, search->address))
        return 0;
    pthread_mutex_lock(&labels.lock);
    search->site.module = row_of(loaded);
    pthread_mutex_unlock(&labels.lock);
    search->site.offset = search->site.module ? (uint32_t)offset : 0;
    return 1;
}

union segment_site labels_locate(const void *address)
{
    KEEP_ERRNO;
    struct search search = {.address = (uintptr_t)address};
    if (labels.table)
        dl_iterate_phdr(locate, &search);
    return search.site;
}

bool labels_is_mpi4py(uint16_t module)
{
    return labels.is_mpi4py[module];
}

uint16_t labels_add_communicator(const struct segment_communicator *communicator)
{
    struct segment_labels *table = labels.table;
    uint16_t row = 0;
    pthread_mutex_lock(&labels.lock);
    if (table && table->used.communicators < SEGMENT_COMMUNICATORS &&
        tally_back(&table->communicators[table->used.communicators], sizeof *communicator)) {
        table->communicators[table->used.communicators] = *communicator;
        TALLY_ADD(table->used.communicators, 1);
        row = (uint16_t)table->used.communicators;
    }
    pthread_mutex_unlock(&labels.lock);
    return row;
}

void labels_rename(uint16_t row, const char name[SEGMENT_NAME_BYTES])
{
    memcpy(labels.table->communicators[row - 1].name, name, SEGMENT_NAME_BYTES);
}
