/* bypass.c - a preload comes first only in the global scope. A plug-in that is opened with
 * RTLD_DEEPBIND, and dlsym on the MPI's handle, find the MPI's own symbol. So we point its MPI_x at
 * our PMPI_x. Its PMPI_x stays as it is: that is our own way to it, and gives a backtrace its
 * names. What is bound to that afterwards cannot be helped in time, and is only reported. */
#include "client/hook/mpi/bypass.h"

#include "client/hook/mpi/next_symbol.h"
#include "client/hook/stack/walk.h"
#include "client/preload/loaded.h"

#include <string.h>

/* A layer's tables of functions are small. More is the program's own data. */
enum { MOST_SEARCHED_BYTES = 1 << 20 };

/* In the MPI library, which may be unloaded once it has ended. */
static const void *watched_address;

bool bypass_redirect(const struct exports *exports)
{
    const struct elf_module *mpi = &exports->mpi;
    uint32_t last = 0;
    for (uint32_t i = 0; i < exports->count; i++)
        last = exports->rows[i].in_mpi > last ? exports->rows[i].in_mpi : last;
    const size_t bytes = (last + 1) * sizeof *mpi->symbols;
    if (!elf_unprotect(mpi, mpi->symbols, bytes))
        return false;
    for (uint32_t i = 0; i < exports->count; i++) {
        const struct export *row = &exports->rows[i];
        /* The loader adds the base, and the sum wraps around. */
        if (row->substitute && exports_name(exports, i)[0] == 'M')
            STORE_RELAXED(mpi->symbols[row->in_mpi].st_value,
                          row->substitute - mpi->loaded.dlpi_addr);
    }
    elf_protect(mpi, mpi->symbols, bytes);
    return true;
}

/* The word that a reference fills, or NULL. */
static uintptr_t *slot_of(const struct elf_module *module, const Elf64_Rela *reference)
{
    const uintptr_t address = module->loaded.dlpi_addr + reference->r_offset;
    return ELF64_R_SYM(reference->r_info) && address % sizeof address == 0 ? (uintptr_t *)address
                                                                           : NULL;
}

/* The index of our symbol for a function that the module imports, or 0. */
static uint32_t export_of(const struct elf_module *hook, const struct elf_module *module,
                          const Elf64_Rela *reference)
{
    const Elf64_Sym *symbol = &module->symbols[ELF64_R_SYM(reference->r_info)];
    const char *name = module->names + symbol->st_name;
    return symbol->st_shndx == SHN_UNDEF && exports_is_of_mpi(name) ? elf_find(hook, name) : 0;
}

/* Where the MPI's definition was, before any redirection. */
static uintptr_t original_of(const struct exports *exports, uint32_t index)
{
    const char *name = exports_name(exports, index);
    char alias[64] = "P";
    strncat(alias, name + (name[0] == 'P'), sizeof alias - sizeof "P");
    return exports->rows[elf_find(&exports->hook, alias)].definition;
}

/* Or 0, to leave it. */
static uintptr_t new_target(const struct exports *exports, uint32_t index, uintptr_t target)
{
    const struct export *row = &exports->rows[index];
    if (row->is_wanted && row->definitions == 1 && target == row->definition)
        return exports_wrapper(exports, index);
    return row->substitute && target == original_of(exports, index) ? row->substitute : 0;
}

static bool needs(const struct elf_module *module, const struct elf_module *library)
{
    const char *name = elf_dynamic_text(library, DT_SONAME, 0), *needed;
    for (size_t i = 0; name && (needed = elf_dynamic_text(module, DT_NEEDED, i)); i++) {
        if (strcmp(needed, name) == 0)
            return true;
    }
    return false;
}

static uintptr_t substitute_for(const struct exports *exports, uintptr_t target)
{
    for (uint32_t i = 0; i < exports->count; i++) {
        const struct export *row = &exports->rows[i];
        if (row->substitute && row->definitions == 1 && row->definition == target)
            return row->substitute;
    }
    return 0;
}

/* A layer looks up the MPI's functions inside its MPI_Init, before we know of that MPI, and keeps
 * them among its variables or those of a helper. A guard page may lie among those. */
static void rebind_variables(const struct exports *exports, struct elf_writer *writer)
{
    const struct dl_phdr_info *loaded = &writer->module->loaded;
    for (unsigned i = 0; i < loaded->dlpi_phnum; i++) {
        const Elf64_Phdr *part = &loaded->dlpi_phdr[i];
        if (part->p_type != PT_LOAD || !(part->p_flags & PF_W) ||
            part->p_memsz > MOST_SEARCHED_BYTES)
            continue;
        const uintptr_t start = loaded->dlpi_addr + part->p_vaddr;
        uintptr_t *end = (uintptr_t *)((start + part->p_memsz) & -sizeof start);
        const void *readable = NULL;
        for (uintptr_t *word = (uintptr_t *)(start & -sizeof start); word < end; word++) {
            if (!stack_can_read(word, readable))
                continue;
            readable = word;
            const uintptr_t value = LOAD_RELAXED(*word);
            const uintptr_t substitute =
                elf_holds(&exports->mpi.loaded, value) ? substitute_for(exports, value) : 0;
            if (substitute)
                elf_writer_set(writer, word, substitute);
        }
    }
}

static bool is_of_layer(const struct exports *exports, const struct elf_module *module)
{
    return next_symbol_has_layer && module->symbols != exports->mpi.symbols &&
           (elf_find(module, "MPI_Init") || needs(module, &exports->mpi));
}

/* Stops if another thread has begun a load: the loader may be writing to that module. */
static int rebind_module(struct dl_phdr_info *loaded, size_t size, void *context)
{
    (void)size;
    const struct exports *exports = context;
    if (loaded->dlpi_adds != exports->loads)
        return 1;
    const struct elf_module module = elf_read(loaded);
    if (module.symbols == exports->hook.symbols)
        return 0;
    struct elf_writer writer = {.module = &module};
    const Elf64_Rela *reference;
    for (size_t i = 0; (reference = elf_reference(&module, i)); i++) {
        uintptr_t *slot = slot_of(&module, reference);
        const uintptr_t target = slot ? LOAD_RELAXED(*slot) : 0;
        /* Most lead back into the module, as a lazy binding does until its first call. */
        if (!target || elf_holds(loaded, target))
            continue;
        const uint32_t index = export_of(&exports->hook, &module, reference);
        const uintptr_t wrapper = index ? new_target(exports, index, target) : 0;
        if (wrapper)
            elf_writer_set(&writer, slot, wrapper);
    }
    if (is_of_layer(exports, &module))
        rebind_variables(exports, &writer);
    elf_writer_close(&writer);
    return 0;
}

bool bypass_rebind(const struct exports *exports)
{
    return dl_iterate_phdr(rebind_module, (void *)exports) == 0;
}

void bypass_watch(const struct elf_module *mpi)
{
    STORE_RELAXED(watched_address, mpi->dynamic);
}

static int is_bound_past_us(struct dl_phdr_info *loaded, size_t size, void *context)
{
    (void)size;
    const struct exports *exports = context;
    const struct elf_module module = elf_read(loaded);
    if (!needs(&module, &exports->mpi))
        return 0;
    const Elf64_Rela *reference;
    for (size_t i = 0; (reference = elf_reference(&module, i)); i++) {
        const uintptr_t *slot = slot_of(&module, reference);
        if (!slot || !elf_holds(&exports->mpi.loaded, LOAD_RELAXED(*slot)))
            continue;
        /* Past a Fortran stub, only the site is lost. */
        const uint32_t index = export_of(&exports->hook, &module, reference);
        if (index && exports_name(exports, index)[0] != 'm')
            return 1;
    }
    return 0;
}

/* A look reads every reference of every library that uses MPI. Only a load, or the first call
 * through a lazy binding, changes the answer, so the gaps between looks double after each load. */
static bool is_time_to_look(void)
{
    static uint64_t loads_seen;
    static uint64_t asked;
    const uint64_t loads = loaded_counts().loads;
    asked = loads == loads_seen ? asked + 1 : 0;
    loads_seen = loads;
    return (asked & (asked - 1)) == 0;
}

bool bypass_remains(bool is_last_chance)
{
    if (!is_time_to_look() && !is_last_chance)
        return false;
    struct exports exports = {.hook = loaded_at(next_symbols),
                              .mpi = loaded_at(LOAD_RELAXED(watched_address))};
    return exports.mpi.symbols && dl_iterate_phdr(is_bound_past_us, &exports);
}
