/* cfi.h - DWARF call frame information: from the .eh_frame of a loaded module, where the function
 * at an address keeps its caller's registers. */
#pragma once

#include "client/hook/stack/frame.h"

#include <stdbool.h>

/* As a base: the canonical frame address, which is the caller's stack pointer at the call. */
enum { CFI_CFA = FRAME_REGISTERS };

enum cfi_kind {
    CFI_UNCHANGED,
    CFI_UNDEFINED,
    CFI_UNKNOWN, /* by a rule that compilers do not write */
    CFI_VALUE,   /* the base plus the offset */
    CFI_SAVED,   /* in memory at that address */
};

struct cfi_rule {
    uint8_t kind; /* enum cfi_kind */
    uint8_t base; /* a register, or CFI_CFA */
    int32_t offset;
};

/* Where it makes a call, a compiler's function finds its frame by the stack or frame pointer. So
 * the other registers are not followed. */
struct cfi_row {
    struct cfi_rule cfa;
    struct cfi_rule frame_pointer;
    struct cfi_rule return_address;
    uint32_t into_function; /* how many bytes the address is from the start of its entry */
    bool is_signal_frame;   /* then the rules are not filled in */
};

/* False if no module describes the address. Takes the loader's lock, and allocates nothing. */
bool cfi_find(uintptr_t address, struct cfi_row *row);
