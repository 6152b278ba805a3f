/* elf.h - the dynamic symbols and relocations of a loaded ELF module, as they lie in memory. */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct elf_module {
    struct dl_phdr_info loaded;
    const Elf64_Dyn *dynamic;
    Elf64_Sym *symbols;
    Elf64_Versym *versions; /* one for each symbol, or NULL */
    const char *names;
    const uint32_t *gnu_hash; /* or NULL */
    const uint32_t *hash;     /* or NULL */
    const Elf64_Rela *relocations;
    size_t relocation_count; /* those that may name a symbol, and are not for a call */
    const Elf64_Rela *calls;
    size_t call_count;
};

struct elf_module elf_read(const struct dl_phdr_info *loaded);

bool elf_holds(const struct dl_phdr_info *module, uintptr_t address);

/* Returns its length: 0 if the module has none that fits. */
size_t elf_build_id(const struct dl_phdr_info *loaded, uint8_t *out, size_t size);

uint32_t elf_name_hash(const char *name);

/* The index of the module's own definition, or 0. */
uint32_t elf_find(const struct elf_module *module, const char *name);
uint32_t elf_find_hashed(const struct elf_module *module, const char *name, uint32_t name_hash);

/* Whether a relocation names the symbol, and the module does not define it. */
bool elf_imports(const struct elf_module *module, const char *name);

/* Such as the name of the nth library that it needs. NULL past the last. */
const char *elf_dynamic_text(const struct elf_module *module, Elf64_Sxword tag, size_t nth);

/* The relocations and then the calls, as one list. */
static inline const Elf64_Rela *elf_reference(const struct elf_module *module, size_t index)
{
    if (index < module->relocation_count)
        return &module->relocations[index];
    index -= module->relocation_count;
    return index < module->call_count ? &module->calls[index] : NULL;
}

/* Makes bytes within one segment writable, or protects them again as the loader had. */
bool elf_unprotect(const struct elf_module *module, void *start, size_t bytes);
void elf_protect(const struct elf_module *module, void *start, size_t bytes);

/* Sets a word if it can. A page that some other tool has made writable stays so. */
void elf_write(const struct elf_module *module, uintptr_t *word, uintptr_t value);

/* The same for many words, with one change of protection for those of a page. */
struct elf_writer {
    const struct elf_module *module;
    uintptr_t *unprotected; /* a word of the page that is to be protected again, or NULL */
};
void elf_writer_set(struct elf_writer *writer, uintptr_t *word, uintptr_t value);
void elf_writer_close(struct elf_writer *writer);
