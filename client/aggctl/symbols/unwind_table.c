/* unwind_table.c - libdw divides .eh_frame into its entries (FDEs), but has no call that gives an
 * entry's bounds: dwarf_frame_info gives those of one rule within it. So that pair is read here. */
#include "client/aggctl/symbols/unwind_table.h"

#include "common/array.h"
#include "common/bisect.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>

struct bounds {
    uint64_t start;
    uint64_t size;
};

struct unwind_table {
    struct bounds *functions; /* in ascending order */
    size_t count;
};

struct eh_frame {
    const uint8_t *ident;
    Elf_Data *data;
    uint64_t address;
};

static bool find_eh_frame(Elf *elf, struct eh_frame *frame)
{
    size_t names;
    const uint8_t *ident = (const uint8_t *)elf_getident(elf, NULL);
    if (!ident || ident[EI_CLASS] != ELFCLASS64 || ident[EI_DATA] != ELFDATA2LSB ||
        elf_getshdrstrndx(elf, &names) != 0)
        return false;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        if (name && strcmp(name, ".eh_frame") == 0) {
            *frame = (struct eh_frame){ident, elf_rawdata(section, NULL), header.sh_addr};
            return frame->data && frame->data->d_buf;
        }
    }
    return false;
}

/* The augmentation 'R' has one byte, and assemblers write it after those of 'P' and 'L'. */
static uint8_t encoding_of(const struct eh_frame *frame, const Dwarf_FDE *fde)
{
    Dwarf_Off next;
    Dwarf_CFI_Entry entry;
    if (dwarf_next_cfi(frame->ident, frame->data, true, fde->CIE_pointer, &next, &entry) != 0 ||
        !dwarf_cfi_cie_p(&entry))
        return DW_EH_PE_omit;
    const char *letter = strchr(entry.cie.augmentation, 'R');
    if (!letter)
        return DW_EH_PE_absptr;
    const size_t size = entry.cie.augmentation_data_size;
    return size && !strpbrk(letter, "PL") ? entry.cie.augmentation_data[size - 1] : DW_EH_PE_omit;
}

/* 0 for an encoding that code addresses do not have. */
static size_t width_of(uint8_t encoding)
{
    switch (encoding & ~(DW_EH_PE_pcrel | DW_EH_PE_signed)) {
    case DW_EH_PE_udata4:
        return sizeof(uint32_t);
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
        return sizeof(uint64_t);
    default:
        return 0;
    }
}

static uint64_t number_at(const uint8_t *bytes, size_t width, bool is_signed)
{
    uint64_t number = is_signed && bytes[width - 1] > INT8_MAX ? UINT64_MAX : 0;
    while (width > 0)
        number = number << 8 | bytes[--width];
    return number;
}

/* Of size 0 if they cannot be read. */
static struct bounds bounds_of(const struct eh_frame *frame, const Dwarf_FDE *fde)
{
    const uint8_t encoding = encoding_of(frame, fde);
    const size_t width = width_of(encoding);
    if (!width || fde->end - fde->start < (ptrdiff_t)(2 * width))
        return (struct bounds){0};
    const uint64_t own_address =
        frame->address + (uint64_t)(fde->start - (const uint8_t *)frame->data->d_buf);
    const uint64_t base = encoding & DW_EH_PE_pcrel ? own_address : 0;
    return (struct bounds){base + number_at(fde->start, width, encoding & DW_EH_PE_signed),
                           number_at(fde->start + width, width, false)};
}

static int by_start(const void *left, const void *right)
{
    const struct bounds *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

static int read_entries(struct unwind_table *table, const struct eh_frame *frame)
{
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off at = 0, next;
         dwarf_next_cfi(frame->ident, frame->data, true, at, &next, &entry) == 0; at = next) {
        const struct bounds bounds =
            dwarf_cfi_cie_p(&entry) ? (struct bounds){0} : bounds_of(frame, &entry.fde);
        if (!bounds.size)
            continue;
        if (!ARRAY_RESERVE(table->functions, table->count, 1))
            return -1;
        table->functions[table->count++] = bounds;
    }
    if (table->functions)
        qsort(table->functions, table->count, sizeof *table->functions, by_start);
    return 0;
}

struct unwind_table *unwind_table_create(Elf *elf)
{
    struct eh_frame frame;
    struct unwind_table *table = calloc(1, sizeof *table);
    if (table && (!elf || !find_eh_frame(elf, &frame) || read_entries(table, &frame) == 0))
        return table;
    unwind_table_destroy(table);
    return NULL;
}

void unwind_table_destroy(struct unwind_table *table)
{
    if (!table)
        return;
    free(table->functions);
    free(table);
}

bool unwind_table_find(const struct unwind_table *table, uint64_t address, uint64_t *start)
{
    const size_t after = BISECT(i, 0, table->count, table->functions[i].start <= address);
    const struct bounds *function = after ? &table->functions[after - 1] : NULL;
    if (!function || address - function->start >= function->size)
        return false;
    *start = function->start;
    return true;
}
