/* walk.h - walk the calling thread's stack, with no frame pointers and no risk of a fault. */
#pragma once

#include "client/hook/stack/cfi.h"

enum stack_end {
    STACK_STOPPED, /* by the visitor */
    STACK_SIGNAL,  /* at the entry to a signal handler */
    STACK_CUT,     /* at code with no usable unwind table */
    STACK_TOP,     /* at a function whose table says that it has no caller */
};

/* Is given where each function keeps its return address, innermost first. True stops the walk. */
typedef bool (*stack_visitor)(const void *const *return_slot, void *context);

/* Some microseconds, and 2 KiB of stack. Keeps errno. */
enum stack_end stack_walk(stack_visitor visit, void *context);

/* For a caller that keeps the rows itself: is given each return address, innermost first, and gives
 * its row, or NULL to cut the walk. */
typedef const struct cfi_row *(*stack_guide)(const void *code, void *context);

enum stack_end stack_follow(stack_guide row_of, void *context);

/* A call may be its function's last instruction, so the address is taken from inside it. */
static inline bool stack_row_of(const void *return_address, struct cfi_row *row)
{
    return cfi_find((uintptr_t)return_address - 1, row);
}

/* Whether the word at `address` can be read, given one that can. Keeps errno. */
bool stack_can_read(const void *address, const void *readable);
