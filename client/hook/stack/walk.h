/* walk.h - walk a stack, with no frame pointers and no risk of a fault. All of it keeps errno. */
#pragma once

#include "client/hook/stack/cfi.h"

enum stack_end {
    STACK_GOES_ON, /* there are more frames */
    STACK_SIGNAL,  /* at the entry to a signal handler */
    STACK_CUT,     /* at code with no usable unwind table */
    STACK_TOP,     /* at a function whose table says that it has no caller */
};

/* A stack's addresses from `low` up to `high`, whose words now lie `shift` bytes further on. */
struct stack_copy {
    uintptr_t low, high;
    uintptr_t shift;
};

enum { STACK_LOG_MOST = 512 };

/* Where a walk has read, in order. It goes on counting when it is full. */
struct stack_log {
    size_t count;
    bool has_failed; /* some word could not be read */
    const uintptr_t *words[STACK_LOG_MOST];
};

/* A function on a stack, and the registers that lead to its caller. */
struct stack_cursor {
    const void *code;
    uintptr_t stack_pointer;
    uintptr_t frame_pointer;        /* 0 if unknown, or yet to be read... */
    uintptr_t frame_pointer_slot;   /* ...from here */
    uintptr_t link;                 /* a return address that is not yet saved, or 0 */
    const void *const *return_slot; /* where `code` was kept */
    const void *last_read;          /* of a live stack; NULL for a copy */
    struct stack_copy copy;
    struct stack_log *log; /* or NULL */
};

/* At the caller of the function that has this, which must not be inlined. */
#define STACK_CURSOR_OF_CALLER stack_cursor_above(__builtin_frame_address(0), __builtin_dwarf_cfa())

HOT struct stack_cursor stack_cursor_above(const struct stack_frame *frame, const void *cfa)
{
    return (struct stack_cursor){.code = frame_return_address(frame),
                                 .stack_pointer = (uintptr_t)cfa,
                                 .frame_pointer_slot = (uintptr_t)&frame->caller_frame_pointer,
                                 .return_slot = &frame->saved_return_address,
                                 .last_read = frame};
}

/* Moves on to the caller, by the row of the cursor's code. */
enum stack_end stack_step(struct stack_cursor *cursor, const struct cfi_row *row);

/* A call may be its function's last instruction, so the address is taken from inside it. */
static inline bool stack_row_of(const void *return_address, struct cfi_row *row)
{
    return cfi_find((uintptr_t)return_address - 1, row);
}

/* Is given where each function keeps its return address, innermost first. True stops the walk. */
typedef bool (*stack_visitor)(const void *const *return_slot, void *context);

/* Of the calling thread. Some microseconds, and 1 KiB of stack. */
enum stack_end stack_walk(stack_visitor visit, void *context);

enum { STACK_SMALLEST_PAGE_BYTES = 4096 };

/* Whether the word at `address` can be read, given one that can. */
bool stack_can_read(const void *address, const void *readable);
