#include "client/launch/static_mpi.h"

#include <elf.h>
#include <string.h>

static bool read_at(FILE *file, uint64_t offset, void *out, size_t size)
{
    return fseeko(file, (off_t)offset, SEEK_SET) == 0 && fread(out, size, 1, file) == 1;
}

static bool has_loader(FILE *file, const Elf64_Ehdr *header)
{
    Elf64_Phdr part;
    for (uint32_t i = 0; i < header->e_phnum; i++)
        if (!read_at(file, header->e_phoff + i * sizeof part, &part, sizeof part) ||
            part.p_type == PT_INTERP)
            return true;
    return false;
}

/* MPI's own error messages contain "MPI_Init". The search needs no backtracking, since the M does
 * not recur in it. */
static bool mentions_init(FILE *file)
{
    static const char name[] = "MPI_Init";
    size_t matched = 0;
    if (fseeko(file, 0, SEEK_SET) != 0)
        return false;
    for (int next; name[matched] && (next = getc_unlocked(file)) != EOF;)
        matched = next == name[matched] ? matched + 1 : next == name[0];
    return !name[matched];
}

static bool read_section(FILE *file, const Elf64_Ehdr *header, uint32_t index, Elf64_Shdr *section)
{
    return read_at(file, header->e_shoff + index * sizeof *section, section, sizeof *section);
}

/* A program's own profiling layer may define MPI_Init, but only MPI defines PMPI_Init. */
static bool table_defines_init(FILE *file, const Elf64_Shdr *table, const Elf64_Shdr *names)
{
    static const char wanted[] = "PMPI_Init";
    Elf64_Sym symbol;
    char name[sizeof wanted];
    for (uint64_t at = 0;
         at < table->sh_size && read_at(file, table->sh_offset + at, &symbol, sizeof symbol);
         at += sizeof symbol)
        if (symbol.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol.st_info) == STT_FUNC &&
            read_at(file, names->sh_offset + symbol.st_name, name, sizeof name) &&
            memcmp(name, wanted, sizeof wanted) == 0)
            return true;
    return false;
}

bool static_mpi_is_in(FILE *file)
{
    Elf64_Ehdr header;
    if (!read_at(file, 0, &header, sizeof header) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        header.e_ident[EI_CLASS] != ELFCLASS64)
        return false;
    if (!has_loader(file, &header))
        return mentions_init(file);
    Elf64_Shdr table, names;
    for (uint32_t i = 0; i < header.e_shnum && read_section(file, &header, i, &table); i++)
        if (table.sh_type == SHT_SYMTAB && read_section(file, &header, table.sh_link, &names))
            return table_defines_init(file, &table, &names);
    return false;
}
