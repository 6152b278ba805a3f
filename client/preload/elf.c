#include "client/preload/elf.h"

#include <linux/futex.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static void read_entry(struct elf_module *module, const Elf64_Dyn *entry, size_t *relative_count)
{
    /* The loader adds the base to these, but not where they are read-only, as in the vDSO. */
    const uintptr_t base = module->loaded.dlpi_addr, value = entry->d_un.d_ptr;
    void *address = (void *)(value < base ? base + value : value);
    switch (entry->d_tag) {
    case DT_SYMTAB:
        module->symbols = address;
        break;
    case DT_VERSYM:
        module->versions = address;
        break;
    case DT_STRTAB:
        module->names = address;
        break;
    case DT_GNU_HASH:
        module->gnu_hash = address;
        break;
    case DT_HASH:
        module->hash = address;
        break;
    case DT_RELA:
        module->relocations = address;
        break;
    case DT_RELASZ:
        module->relocation_count = value / sizeof(Elf64_Rela);
        break;
    case DT_JMPREL:
        module->calls = address;
        break;
    case DT_PLTRELSZ:
        module->call_count = value / sizeof(Elf64_Rela);
        break;
    case DT_RELACOUNT:
        *relative_count = value;
        break;
    default:
        break;
    }
}

struct elf_module elf_read(const struct dl_phdr_info *loaded)
{
    struct elf_module module = {.loaded = {.dlpi_addr = loaded->dlpi_addr,
                                           .dlpi_phdr = loaded->dlpi_phdr,
                                           .dlpi_phnum = loaded->dlpi_phnum}};
    size_t relative_count = 0;
    for (unsigned i = 0; i < loaded->dlpi_phnum; i++) {
        if (loaded->dlpi_phdr[i].p_type != PT_DYNAMIC)
            continue;
        module.dynamic = (const void *)(loaded->dlpi_addr + loaded->dlpi_phdr[i].p_vaddr);
        for (const Elf64_Dyn *entry = module.dynamic; entry->d_tag != DT_NULL; entry++)
            read_entry(&module, entry, &relative_count);
    }
    if (!module.symbols || !module.names)
        return (struct elf_module){0};
    if (module.relocations && relative_count <= module.relocation_count) {
        module.relocations += relative_count;
        module.relocation_count -= relative_count;
    } else {
        module.relocation_count = 0;
    }
    return module;
}

bool elf_holds(const struct dl_phdr_info *module, uintptr_t address)
{
    for (unsigned i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *part = &module->dlpi_phdr[i];
        if (part->p_type == PT_LOAD && address - module->dlpi_addr - part->p_vaddr < part->p_memsz)
            return true;
    }
    return false;
}

static size_t padded(size_t bytes, size_t alignment)
{
    return (bytes + alignment - 1) / alignment * alignment;
}

static size_t build_id_in(const char *notes, const Elf64_Phdr *part, uint8_t *out, size_t size)
{
    const size_t alignment = part->p_align == 8 ? 8 : 4;
    for (size_t at = 0; at + sizeof(Elf64_Nhdr) <= part->p_memsz;) {
        Elf64_Nhdr note;
        memcpy(&note, notes + at, sizeof note);
        const char *owner = notes + at + sizeof note;
        const size_t value_at = padded(at + sizeof note + note.n_namesz, alignment);
        if (value_at + note.n_descsz > part->p_memsz)
            break;
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof ELF_NOTE_GNU &&
            memcmp(owner, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0 && note.n_descsz <= size) {
            memcpy(out, notes + value_at, note.n_descsz);
            return note.n_descsz;
        }
        at = padded(value_at + note.n_descsz, alignment);
    }
    return 0;
}

size_t elf_build_id(const struct dl_phdr_info *loaded, uint8_t *out, size_t size)
{
    size_t bytes = 0;
    for (unsigned i = 0; !bytes && i < loaded->dlpi_phnum; i++) {
        const Elf64_Phdr *part = &loaded->dlpi_phdr[i];
        const uintptr_t start = loaded->dlpi_addr + part->p_vaddr;
        if (part->p_type == PT_NOTE && elf_holds(loaded, start) &&
            elf_holds(loaded, start + part->p_memsz - 1))
            bytes = build_id_in((const char *)start, part, out, size);
    }
    return bytes;
}

uint32_t elf_name_hash(const char *name)
{
    uint32_t hash = 5381;
    while (*name)
        hash = hash * 33 + (unsigned char)*name++;
    return hash;
}

static bool defines(const struct elf_module *module, uint32_t index, const char *name)
{
    return module->symbols[index].st_shndx != SHN_UNDEF &&
           strcmp(module->names + module->symbols[index].st_name, name) == 0;
}

/* The table and hash function of the System V ABI. */
static uint32_t find_by_old_hash(const struct elf_module *module, const char *name)
{
    const uint32_t bucket_count = module->hash[0], *buckets = &module->hash[2];
    uint32_t hash = 0;
    for (const char *letter = name; *letter; letter++) {
        hash = hash * 16 + (unsigned char)*letter;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0;
    while (index && !defines(module, index, name))
        index = buckets[bucket_count + index];
    return index;
}

uint32_t elf_find_hashed(const struct elf_module *module, const char *name, uint32_t name_hash)
{
    if (!module->gnu_hash && module->hash)
        return find_by_old_hash(module, name);
    const struct {
        uint32_t bucket_count, first_symbol, filter_words, filter_shift;
        uint64_t filter[];
    } *table = (const void *)module->gnu_hash;
    if (!table || !table->bucket_count ||
        !(table->filter[name_hash / 64 & (table->filter_words - 1)] >> name_hash % 64 & 1))
        return 0;
    const uint32_t *buckets = (const void *)&table->filter[table->filter_words];
    const uint32_t *hashes = &buckets[table->bucket_count]; /* the low bit ends a bucket */
    for (uint32_t i = buckets[name_hash % table->bucket_count]; i; i++) {
        const uint32_t hash = hashes[i - table->first_symbol];
        if ((hash | 1) == (name_hash | 1) && defines(module, i, name))
            return i;
        if (hash & 1)
            break;
    }
    return 0;
}

uint32_t elf_find(const struct elf_module *module, const char *name)
{
    return elf_find_hashed(module, name, elf_name_hash(name));
}

bool elf_imports(const struct elf_module *module, const char *name)
{
    const Elf64_Rela *reference;
    for (size_t i = 0; (reference = elf_reference(module, i)); i++) {
        const Elf64_Sym *symbol = &module->symbols[ELF64_R_SYM(reference->r_info)];
        if (symbol->st_shndx == SHN_UNDEF && strcmp(module->names + symbol->st_name, name) == 0)
            return true;
    }
    return false;
}

const char *elf_dynamic_text(const struct elf_module *module, Elf64_Sxword tag, size_t nth)
{
    for (const Elf64_Dyn *entry = module->dynamic; entry && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == tag && nth-- == 0)
            return module->names + entry->d_un.d_val;
    }
    return NULL;
}

static uintptr_t page_of(uintptr_t address)
{
    return address - address % (uintptr_t)getpagesize();
}

static int protection_at(const struct elf_module *module, uintptr_t address)
{
    int protection = PROT_NONE;
    for (unsigned i = 0; i < module->loaded.dlpi_phnum; i++) {
        const Elf64_Phdr *part = &module->loaded.dlpi_phdr[i];
        const uintptr_t start = module->loaded.dlpi_addr + part->p_vaddr,
                        end = start + part->p_memsz;
        if (part->p_type == PT_GNU_RELRO && address >= page_of(start) && address < page_of(end))
            return PROT_READ;
        if (part->p_type == PT_LOAD && address >= start && address < end)
            protection = PROT_READ | (part->p_flags & PF_W ? PROT_WRITE : 0) |
                         (part->p_flags & PF_X ? PROT_EXEC : 0);
    }
    return protection;
}

static bool set_protection(const struct elf_module *module, uintptr_t start, size_t bytes,
                           int extra)
{
    const int protection = protection_at(module, start);
    if (protection == PROT_NONE || protection & PROT_WRITE)
        return protection != PROT_NONE;
    return mprotect((void *)page_of(start), start + bytes - page_of(start), protection | extra) ==
           0;
}

bool elf_unprotect(const struct elf_module *module, void *start, size_t bytes)
{
    return set_protection(module, (uintptr_t)start, bytes, PROT_WRITE);
}

void elf_protect(const struct elf_module *module, void *start, size_t bytes)
{
    set_protection(module, (uintptr_t)start, bytes, 0);
}

/* Probes with an atomic add of 0 by the kernel, which returns an error where we would fault. */
static bool is_writable(uintptr_t *word)
{
    uint32_t unwatched = 0;
    return syscall(SYS_futex, &unwatched, FUTEX_WAKE_OP_PRIVATE, 0, 0L, word,
                   FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0)) >= 0;
}

void elf_writer_close(struct elf_writer *writer)
{
    if (writer->unprotected)
        elf_protect(writer->module, writer->unprotected, sizeof *writer->unprotected);
    writer->unprotected = NULL;
}

void elf_writer_set(struct elf_writer *writer, uintptr_t *word, uintptr_t value)
{
    if (!is_writable(word)) {
        elf_writer_close(writer);
        if (!elf_unprotect(writer->module, word, sizeof *word))
            return;
        writer->unprotected = word;
        if (!is_writable(word))
            return;
    }
    __atomic_store_n(word, value, __ATOMIC_RELEASE);
}

void elf_write(const struct elf_module *module, uintptr_t *word, uintptr_t value)
{
    struct elf_writer writer = {.module = module};
    elf_writer_set(&writer, word, value);
    elf_writer_close(&writer);
}
