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

/* 0 if it cannot be read. */
static uintptr_t load(struct stack_cursor *cursor, uintptr_t address)
{
    const uintptr_t *word = (const uintptr_t *)address;
    if (!cursor->last_read)
        return address % sizeof *word == 0 && address >= cursor->copy.low &&
                       address < cursor->copy.high
                   ? *(const uintptr_t *)(address + cursor->copy.shift)
                   : 0;
    const bool can_read = stack_can_read(word, cursor->last_read);
    if (cursor->log) {
        cursor->log->words[cursor->log->count++ % STACK_LOG_MOST] = word;
        cursor->log->has_failed |= !can_read;
    }
    if (!can_read)
        return 0;
    cursor->last_read = word;
    return *word;
}

/* Most functions use the register for something else, so it is read only for those that need it. */
static uintptr_t frame_pointer_of(struct stack_cursor *cursor)
{
    if (cursor->frame_pointer_slot)
        cursor->frame_pointer = load(cursor, cursor->frame_pointer_slot);
    cursor->frame_pointer_slot = 0;
    return cursor->frame_pointer;
}

/* 0 if the rule has none, or its base is not known. */
static uintptr_t address_of(struct stack_cursor *cursor, uintptr_t cfa, struct cfi_rule rule)
{
    if (rule.kind != CFI_SAVED && rule.kind != CFI_VALUE)
        return 0;
    const uintptr_t base = rule.base == CFI_CFA               ? cfa
                           : rule.base == FRAME_STACK_POINTER ? cursor->stack_pointer
                           : rule.base == FRAME_POINTER       ? frame_pointer_of(cursor)
                                                              : 0;
    return base ? base + (uintptr_t)rule.offset : 0;
}

static uintptr_t load_from_frame(struct stack_cursor *cursor, uintptr_t address)
{
    return address && address >= cursor->stack_pointer ? load(cursor, address) : 0;
}

/* If it was saved below the stack pointer, it has been restored already. */
static void restore_frame_pointer(struct stack_cursor *cursor, uintptr_t cfa, struct cfi_rule rule)
{
    const uintptr_t address = address_of(cursor, cfa, rule);
    const bool is_saved = rule.kind == CFI_SAVED && address;
    if (rule.kind == CFI_UNCHANGED || (is_saved && address < cursor->stack_pointer))
        return;
    cursor->frame_pointer_slot = is_saved ? address : 0;
    cursor->frame_pointer = is_saved ? 0 : address;
}

enum stack_end stack_step(struct stack_cursor *cursor, const struct cfi_row *row)
{
    if (row->is_signal_frame)
        return STACK_SIGNAL;
    if (row->return_address.kind == CFI_UNDEFINED)
        return STACK_TOP;
    uintptr_t cfa = address_of(cursor, 0, row->cfa);
    if (row->cfa.kind == CFI_SAVED)
        cfa = load_from_frame(cursor, cfa);
    if (cfa < cursor->stack_pointer + !cursor->link)
        return STACK_CUT;
    const uintptr_t slot = address_of(cursor, cfa, row->return_address);
    const uintptr_t code = row->return_address.kind == CFI_SAVED ? load_from_frame(cursor, slot)
                           : row->return_address.kind == CFI_UNCHANGED ? cursor->link
                                                                       : 0;
    if (!code)
        return STACK_CUT;
    restore_frame_pointer(cursor, cfa, row->frame_pointer);
    cursor->code = frame_code_address((const void *)code);
    cursor->return_slot = (const void *const *)slot;
    cursor->stack_pointer = cfa;
    cursor->link = 0;
    return STACK_GOES_ON;
}

__attribute__((noinline)) enum stack_end stack_walk(stack_visitor visit, void *context)
{
    struct stack_cursor cursor = STACK_CURSOR_OF_CALLER;
    enum stack_end end = STACK_GOES_ON;
    for (struct cfi_row row; end == STACK_GOES_ON && !visit(cursor.return_slot, context);)
        end = stack_row_of(cursor.code, &row) ? stack_step(&cursor, &row) : STACK_CUT;
    return end;
}
