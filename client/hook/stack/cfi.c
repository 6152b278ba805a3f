/* cfi.c - the format is that of the Linux Standard Base, "Exception Frames".
 * Tables are read inside the loader's walk, where their module cannot be unloaded. */
#include "client/hook/stack/cfi.h"

#include "client/preload/elf.h"

#include <string.h>

enum encoding {
    ENCODING_POINTER = 0x00,
    ENCODING_UDATA4 = 0x03,
    ENCODING_UDATA8 = 0x04,
    ENCODING_SDATA4 = 0x0b,
    ENCODING_SDATA8 = 0x0c,
    ENCODING_FORMAT = 0x0f,
    ENCODING_FROM_HERE = 0x10,
    ENCODING_FROM_INDEX = 0x30,
    ENCODING_BASE = 0x70,
};

enum instruction {
    CFA_NOP = 0x00,
    CFA_ADVANCE_LOC1 = 0x02,
    CFA_ADVANCE_LOC2 = 0x03,
    CFA_ADVANCE_LOC4 = 0x04,
    CFA_OFFSET_EXTENDED = 0x05,
    CFA_RESTORE_EXTENDED = 0x06,
    CFA_UNDEFINED = 0x07,
    CFA_SAME_VALUE = 0x08,
    CFA_REGISTER = 0x09,
    CFA_REMEMBER_STATE = 0x0a,
    CFA_RESTORE_STATE = 0x0b,
    CFA_DEF_CFA = 0x0c,
    CFA_DEF_CFA_REGISTER = 0x0d,
    CFA_DEF_CFA_OFFSET = 0x0e,
    CFA_DEF_CFA_EXPRESSION = 0x0f,
    CFA_EXPRESSION = 0x10,
    CFA_OFFSET_EXTENDED_SF = 0x11,
    CFA_DEF_CFA_SF = 0x12,
    CFA_DEF_CFA_OFFSET_SF = 0x13,
    CFA_AARCH64_NEGATE_RA_STATE = 0x2d,
    CFA_GNU_ARGS_SIZE = 0x2e,
    /* These have their first operand in the low bits. */
    CFA_ADVANCE_LOC = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
    CFA_OPERAND = 0x3f,
};

enum { OP_DEREF = 0x06, OP_BREG0 = 0x70, REMEMBERED_ROWS = 2 };

struct reader {
    const uint8_t *at, *end;
    bool failed;
};

static const uint8_t *skip(struct reader *reader, uint64_t bytes)
{
    reader->failed |= bytes > (size_t)(reader->end - reader->at);
    if (reader->failed)
        return NULL;
    reader->at += bytes;
    return reader->at - bytes;
}

/* The next bytes, as a reader of their own. */
static struct reader read_part(struct reader *reader, uint64_t bytes)
{
    const uint8_t *start = skip(reader, bytes);
    return (struct reader){start, start ? start + bytes : NULL, !start};
}

static uint64_t read_fixed(struct reader *reader, size_t bytes)
{
    uint64_t value = 0;
    const uint8_t *start = skip(reader, bytes);
    if (start)
        memcpy(&value, start, bytes);
    return value;
}

static uint64_t read_leb128(struct reader *reader, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 63; shift += 7) {
        const uint64_t byte = read_fixed(reader, 1);
        value |= (byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return is_signed && byte & 0x40 ? value | UINT64_MAX << (shift + 7) : value;
    }
    reader->failed = true;
    return 0;
}

static uint64_t read_unsigned(struct reader *reader)
{
    return read_leb128(reader, false);
}

static uint64_t read_signed(struct reader *reader)
{
    return read_leb128(reader, true);
}

static uintptr_t read_pointer(struct reader *reader, uint64_t encoding)
{
    const uintptr_t base =
        (encoding & ENCODING_BASE) == ENCODING_FROM_HERE ? (uintptr_t)reader->at : 0;
    switch (encoding & ENCODING_FORMAT) {
    case ENCODING_UDATA4:
        return base + read_fixed(reader, 4);
    case ENCODING_SDATA4:
        return base + (uintptr_t)(int32_t)read_fixed(reader, 4);
    case ENCODING_POINTER:
    case ENCODING_UDATA8:
    case ENCODING_SDATA8:
        return base + read_fixed(reader, 8);
    default:
        reader->failed = true;
        return 0;
    }
}

/* From here to the end of the module's readable segment, since a table may be damaged. */
static struct reader open_segment(const struct dl_phdr_info *loaded, uintptr_t start)
{
    for (size_t i = 0; i < loaded->dlpi_phnum; i++) {
        const Elf64_Phdr *part = &loaded->dlpi_phdr[i];
        const uintptr_t into = start - loaded->dlpi_addr - part->p_vaddr;
        if (part->p_type == PT_LOAD && part->p_flags & PF_R && into < part->p_memsz)
            return (struct reader){(const uint8_t *)start,
                                   (const uint8_t *)(start - into + part->p_memsz), false};
    }
    return (struct reader){.failed = true};
}

/* A CIE or FDE, after its length. */
static struct reader open_entry(const struct dl_phdr_info *loaded, uintptr_t start)
{
    struct reader segment = open_segment(loaded, start);
    return read_part(&segment, read_fixed(&segment, sizeof(uint32_t)));
}

/* Numbers wrap, so that unsigned ones serve for negative ones too. */
struct machine {
    uint64_t code_alignment;
    uint64_t data_alignment;
    uint64_t pointer_encoding;
    uint64_t return_register;
    bool has_augmentation;
    uintptr_t location;
    struct cfi_row *row;
    struct cfi_row initial;
    struct cfi_row remembered[REMEMBERED_ROWS];
    size_t remembered_count;
};

/* Returns the CIE's instructions. */
static struct reader read_cie(struct reader cie, struct machine *machine)
{
    skip(&cie, sizeof(uint32_t));
    const uint64_t version = read_fixed(&cie, 1);
    const uint8_t *letters = cie.at;
    while (read_fixed(&cie, 1))
        continue;
    machine->code_alignment = read_unsigned(&cie);
    machine->data_alignment = read_signed(&cie);
    machine->return_register = version == 1 ? read_fixed(&cie, 1) : read_unsigned(&cie);
    if (cie.failed || !*letters)
        return cie;
    machine->has_augmentation = *letters == 'z';
    struct reader data = read_part(&cie, read_unsigned(&cie));
    while (*++letters) {
        if (*letters == 'R')
            machine->pointer_encoding = read_fixed(&data, 1);
        else if (*letters == 'P')
            read_pointer(&data, read_fixed(&data, 1));
        else if (*letters == 'L')
            skip(&data, 1);
        else if (*letters == 'S')
            machine->row->is_signal_frame = true;
    }
    cie.failed |= data.failed || !machine->has_augmentation;
    return cie;
}

static struct cfi_rule rule_of(enum cfi_kind kind, uint64_t base, uint64_t offset)
{
    return (struct cfi_rule){(uint8_t)(base <= CFI_CFA ? kind : CFI_UNKNOWN), (uint8_t)base,
                             (int32_t)offset};
}

/* A function that aligns its stack has a register plus an offset here, and may load from there. */
static struct cfi_rule read_expression(struct reader *reader)
{
    struct reader expression = read_part(reader, read_unsigned(reader));
    const uint64_t base = read_fixed(&expression, 1) - OP_BREG0, offset = read_signed(&expression);
    const bool loads = expression.at < expression.end;
    const bool understood = (!loads || read_fixed(&expression, 1) == OP_DEREF) &&
                            !expression.failed && expression.at == expression.end &&
                            base < FRAME_REGISTERS;
    return rule_of(!understood ? CFI_UNKNOWN : loads ? CFI_SAVED : CFI_VALUE, base, offset);
}

static struct cfi_rule read_register_rule(const struct machine *machine, struct reader *reader,
                                          enum instruction instruction)
{
    if (instruction == CFA_SAME_VALUE)
        return (struct cfi_rule){CFI_UNCHANGED, 0, 0};
    if (instruction == CFA_UNDEFINED)
        return (struct cfi_rule){CFI_UNDEFINED, 0, 0};
    if (instruction == CFA_REGISTER)
        return rule_of(CFI_VALUE, read_unsigned(reader), 0);
    if (instruction == CFA_EXPRESSION) {
        struct cfi_rule address = read_expression(reader);
        address.kind = address.kind == CFI_VALUE ? CFI_SAVED : CFI_UNKNOWN;
        return address;
    }
    const uint64_t offset = read_leb128(reader, instruction == CFA_OFFSET_EXTENDED_SF);
    return rule_of(CFI_SAVED, CFI_CFA, offset * machine->data_alignment);
}

static void set_register(struct machine *machine, struct reader *reader,
                         enum instruction instruction, uint64_t number)
{
    const bool restores = instruction == CFA_RESTORE_EXTENDED;
    const struct cfi_rule rule =
        restores ? (struct cfi_rule){0} : read_register_rule(machine, reader, instruction);
    if (number == FRAME_POINTER)
        machine->row->frame_pointer = restores ? machine->initial.frame_pointer : rule;
    else if (number == machine->return_register)
        machine->row->return_address = restores ? machine->initial.return_address : rule;
}

static void set_cfa(struct machine *machine, struct reader *reader, enum instruction instruction)
{
    struct cfi_rule *cfa = &machine->row->cfa;
    uint64_t base = cfa->base, offset = (uint64_t)cfa->offset;
    if (instruction != CFA_DEF_CFA_OFFSET && instruction != CFA_DEF_CFA_OFFSET_SF)
        base = read_unsigned(reader);
    if (instruction == CFA_DEF_CFA || instruction == CFA_DEF_CFA_OFFSET)
        offset = read_unsigned(reader);
    else if (instruction != CFA_DEF_CFA_REGISTER)
        offset = read_signed(reader) * machine->data_alignment;
    *cfa = rule_of(base < FRAME_REGISTERS ? CFI_VALUE : CFI_UNKNOWN, base, offset);
}

static void execute(struct machine *machine, struct reader *reader, enum instruction instruction)
{
    switch (instruction) {
    case CFA_NOP:
    case CFA_AARCH64_NEGATE_RA_STATE: /* every return address is stripped */
        break;
    case CFA_GNU_ARGS_SIZE:
        read_unsigned(reader);
        break;
    case CFA_ADVANCE_LOC1:
    case CFA_ADVANCE_LOC2:
    case CFA_ADVANCE_LOC4:
        machine->location += machine->code_alignment *
                             read_fixed(reader, (size_t)1 << (instruction - CFA_ADVANCE_LOC1));
        break;
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_EXTENDED_SF:
    case CFA_RESTORE_EXTENDED:
    case CFA_UNDEFINED:
    case CFA_SAME_VALUE:
    case CFA_REGISTER:
    case CFA_EXPRESSION:
        set_register(machine, reader, instruction, read_unsigned(reader));
        break;
    case CFA_DEF_CFA:
    case CFA_DEF_CFA_SF:
    case CFA_DEF_CFA_REGISTER:
    case CFA_DEF_CFA_OFFSET:
    case CFA_DEF_CFA_OFFSET_SF:
        set_cfa(machine, reader, instruction);
        break;
    case CFA_DEF_CFA_EXPRESSION:
        machine->row->cfa = read_expression(reader);
        break;
    case CFA_REMEMBER_STATE:
        reader->failed |= machine->remembered_count == REMEMBERED_ROWS;
        if (!reader->failed)
            machine->remembered[machine->remembered_count++] = *machine->row;
        break;
    case CFA_RESTORE_STATE:
        reader->failed |= machine->remembered_count == 0;
        if (!reader->failed)
            *machine->row = machine->remembered[--machine->remembered_count];
        break;
    default:
        reader->failed = true;
    }
}

static bool run(struct machine *machine, struct reader reader, uintptr_t address)
{
    while (!reader.failed && reader.at < reader.end && machine->location <= address) {
        const uint64_t byte = read_fixed(&reader, 1), operand = byte & CFA_OPERAND;
        if (byte >= CFA_RESTORE)
            set_register(machine, &reader, CFA_RESTORE_EXTENDED, operand);
        else if (byte >= CFA_OFFSET)
            set_register(machine, &reader, CFA_OFFSET_EXTENDED, operand);
        else if (byte >= CFA_ADVANCE_LOC)
            machine->location += operand * machine->code_alignment;
        else
            execute(machine, &reader, (enum instruction)byte);
    }
    return !reader.failed;
}

static bool read_fde(const struct dl_phdr_info *loaded, uintptr_t start, uintptr_t address,
                     struct cfi_row *row)
{
    struct reader fde = open_entry(loaded, start);
    const uintptr_t cie_pointer = (uintptr_t)fde.at;
    const uint64_t cie_distance = read_fixed(&fde, sizeof(uint32_t));
    if (fde.failed)
        return false;
    *row = (struct cfi_row){.cfa.kind = CFI_UNKNOWN};
    struct machine machine = {.row = row};
    const struct reader cie = read_cie(open_entry(loaded, cie_pointer - cie_distance), &machine);
    machine.location = read_pointer(&fde, machine.pointer_encoding);
    const uintptr_t length = read_pointer(&fde, machine.pointer_encoding & ENCODING_FORMAT);
    if (machine.has_augmentation)
        skip(&fde, read_unsigned(&fde));
    if (cie.failed || fde.failed || address - machine.location >= length)
        return false;
    row->into_function = (uint32_t)(address - machine.location);
    if (row->is_signal_frame)
        return true;
    if (!run(&machine, cie, address))
        return false;
    machine.initial = *row;
    return run(&machine, fde, address);
}

/* In .eh_frame_hdr, as linkers write it: the last FDE that starts at or before the address. */
static uintptr_t search_index(struct reader reader, uintptr_t address)
{
    const uintptr_t index = (uintptr_t)reader.at;
    const uint8_t *head = skip(&reader, 4);
    if (!head || head[0] != 1 || head[3] != (ENCODING_FROM_INDEX | ENCODING_SDATA4))
        return 0;
    read_pointer(&reader, head[1]);
    size_t low = 0, high = (uint32_t)read_pointer(&reader, head[2]);
    const struct {
        int32_t start, fde;
    } *table = (const void *)skip(&reader, high * sizeof *table);
    while (table && low < high) {
        const size_t middle = (low + high) / 2;
        if (index + (uintptr_t)table[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? index + (uintptr_t)table[low - 1].fde : 0;
}

struct search {
    uintptr_t address;
    struct cfi_row *row;
    bool found;
};

static int search_module(struct dl_phdr_info *loaded, size_t size, void *context)
{
    (void)size;
    struct search *search = context;
    if (!elf_holds(loaded, search->address))
        return 0;
    for (size_t i = 0; i < loaded->dlpi_phnum; i++) {
        const Elf64_Phdr *part = &loaded->dlpi_phdr[i];
        if (part->p_type != PT_GNU_EH_FRAME)
            continue;
        struct reader segment = open_segment(loaded, loaded->dlpi_addr + part->p_vaddr);
        const uintptr_t fde = search_index(read_part(&segment, part->p_memsz), search->address);
        search->found = fde && read_fde(loaded, fde, search->address, search->row);
    }
    return 1;
}

bool cfi_find(uintptr_t address, struct cfi_row *row)
{
    struct search search = {address, row, false};
    dl_iterate_phdr(search_module, &search);
    return search.found;
}
