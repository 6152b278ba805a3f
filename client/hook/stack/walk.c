/* walk.c - the top frame of a user-level thread may hold any rubbish as its return address, and a
 * guard page may lie above it. So the kernel is asked before each new page is read. */
#include "client/hook/stack/walk.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

/* To find a futex that may be shared, the kernel looks up its page, and fails where we would fault.
 * Sandboxes and valgrind take this call as it is. */
bool stack_can_read(const void *address, const void *readable)
{
    KEEP_ERRNO;
    return (uintptr_t)address % sizeof(uintptr_t) == 0 &&
           ((uintptr_t)address / STACK_SMALLEST_PAGE_BYTES ==
                (uintptr_t)readable / STACK_SMALLEST_PAGE_BYTES ||
            syscall(SYS_futex, address, FUTEX_WAKE, 0, NULL, NULL, 0) >= 0);
}

__attribute__((noinline)) struct stack_cursor stack_cursor_here(void)
{
    const struct stack_frame *frame = __builtin_frame_address(0);
    return (struct stack_cursor){.code = frame_return_address(frame),
                                 .stack_pointer = (uintptr_t)__builtin_dwarf_cfa(),
                                 .frame_pointer = (uintptr_t)frame->caller_frame_pointer,
                                 .last_read = frame};
}

/* 0 if its base is not known. */
HOT uintptr_t address_of(const struct stack_cursor *cursor, uintptr_t cfa, struct cfi_rule rule)
{
    const uintptr_t base = rule.base == CFI_CFA               ? cfa
                           : rule.base == FRAME_STACK_POINTER ? cursor->stack_pointer
                           : rule.base == FRAME_POINTER       ? cursor->frame_pointer
                                                              : 0;
    return base ? base + (uintptr_t)rule.offset : 0;
}

/* 0 if it cannot be read. */
HOT uintptr_t load(struct stack_cursor *cursor, uintptr_t address)
{
    const uintptr_t *word = (const uintptr_t *)address;
    if (address < cursor->stack_pointer || address % sizeof *word)
        return 0;
    if (address >= cursor->known.low && address < cursor->known.high)
        return *(const uintptr_t *)(address + cursor->known.shift);
    if (!cursor->last_read || !stack_can_read(word, cursor->last_read))
        return 0;
    cursor->last_read = word;
    return *word;
}

/* Below the stack pointer, a register has been restored already. */
HOT uintptr_t evaluate(struct stack_cursor *cursor, uintptr_t cfa, struct cfi_rule rule,
                       uintptr_t unchanged)
{
    if (rule.kind != CFI_SAVED && rule.kind != CFI_VALUE)
        return rule.kind == CFI_UNCHANGED ? unchanged : 0;
    const uintptr_t address = address_of(cursor, cfa, rule);
    if (rule.kind == CFI_VALUE || !address)
        return address;
    return address < cursor->stack_pointer ? unchanged : load(cursor, address);
}

enum stack_end stack_step(struct stack_cursor *cursor, const struct cfi_row *row)
{
    if (row->is_signal_frame)
        return STACK_SIGNAL;
    if (row->return_address.kind == CFI_UNDEFINED)
        return STACK_TOP;
    const uintptr_t cfa = evaluate(cursor, 0, row->cfa, 0);
    if (cfa < cursor->stack_pointer + !cursor->link || row->return_address.kind == CFI_VALUE)
        return STACK_CUT;
    const uintptr_t code = evaluate(cursor, cfa, row->return_address, cursor->link);
    if (!code)
        return STACK_CUT;
    cursor->return_slot = (const void *const *)address_of(cursor, cfa, row->return_address);
    cursor->frame_pointer = evaluate(cursor, cfa, row->frame_pointer, cursor->frame_pointer);
    cursor->code = frame_code_address((const void *)code);
    cursor->stack_pointer = cfa;
    cursor->link = 0;
    return STACK_GOES_ON;
}

__attribute__((noinline)) enum stack_end stack_walk(stack_visitor visit, void *context)
{
    struct stack_cursor cursor = stack_cursor_here();
    for (struct cfi_row row; stack_row_of(cursor.code, &row);) {
        const enum stack_end end = stack_step(&cursor, &row);
        if (end != STACK_GOES_ON || visit(cursor.return_slot, context))
            return end;
    }
    return STACK_CUT;
}
