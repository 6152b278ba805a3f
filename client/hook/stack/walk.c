/* walk.c - the top frame of a user-level thread may hold any rubbish as its return address, and a
 * guard page may lie above it. So the kernel is asked before each new page is read. */
#include "client/hook/stack/walk.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SMALLEST_PAGE_BYTES = 4096 };

struct registers {
    uintptr_t values[CFI_CFA + 1];
    uint64_t known; /* a bit for each */
};

struct walk {
    struct registers registers;
    const void *code;
    const void *last_read;
};

/* To find a futex that may be shared, the kernel looks up its page, and fails where we would fault.
 * Sandboxes and valgrind take this call as it is. */
bool stack_can_read(const void *address, const void *readable)
{
    KEEP_ERRNO;
    return (uintptr_t)address % sizeof(uintptr_t) == 0 &&
           ((uintptr_t)address / SMALLEST_PAGE_BYTES == (uintptr_t)readable / SMALLEST_PAGE_BYTES ||
            syscall(SYS_futex, address, FUTEX_WAKE, 0, NULL, NULL, 0) >= 0);
}

static void set(struct registers *registers, size_t number, uintptr_t value)
{
    registers->values[number] = value;
    registers->known |= UINT64_C(1) << number;
}

static uintptr_t address_of(const struct walk *walk, struct cfi_rule rule)
{
    return walk->registers.values[rule.base] + (uintptr_t)rule.offset;
}

static bool evaluate(struct walk *walk, struct cfi_rule rule, uintptr_t *value)
{
    if ((rule.kind != CFI_VALUE && rule.kind != CFI_SAVED) ||
        !(walk->registers.known >> rule.base & 1))
        return false;
    *value = address_of(walk, rule);
    if (rule.kind == CFI_VALUE)
        return true;
    const uintptr_t *saved = (const uintptr_t *)*value;
    if (*value < walk->registers.values[FRAME_STACK_POINTER] ||
        !stack_can_read(saved, walk->last_read))
        return false;
    walk->last_read = saved;
    *value = *saved;
    return true;
}

/* Moves on to the caller. Returns where the return address was kept, or NULL. */
static const void *const *step(struct walk *walk, const struct cfi_row *row)
{
    uintptr_t cfa;
    const struct cfi_rule return_rule = row->registers[row->return_register];
    if (return_rule.kind != CFI_SAVED || !evaluate(walk, row->cfa, &cfa) ||
        cfa <= walk->registers.values[FRAME_STACK_POINTER])
        return NULL;
    set(&walk->registers, CFI_CFA, cfa);
    struct registers caller = walk->registers;
    for (size_t number = 0; number < FRAME_REGISTERS; number++) {
        uintptr_t value;
        if (row->registers[number].kind == CFI_UNCHANGED)
            continue;
        caller.known &= ~(UINT64_C(1) << number);
        if (evaluate(walk, row->registers[number], &value))
            set(&caller, number, value);
    }
    if (!(caller.known >> row->return_register & 1))
        return NULL;
    const void *const *slot = (const void *const *)address_of(walk, return_rule);
    set(&caller, FRAME_STACK_POINTER, cfa);
    walk->registers = caller;
    walk->code = frame_code_address(*slot);
    return slot;
}

/* One of the two functions is NULL. */
static __attribute__((noinline)) enum stack_end walk_from_caller(stack_guide row_of,
                                                                 stack_visitor visit, void *context)
{
    const struct stack_frame *frame = __builtin_frame_address(0);
    struct walk walk = {.code = frame_return_address(frame), .last_read = frame};
    set(&walk.registers, FRAME_POINTER, (uintptr_t)frame->caller_frame_pointer);
    set(&walk.registers, FRAME_STACK_POINTER, (uintptr_t)__builtin_dwarf_cfa());
    for (struct cfi_row found;;) {
        const struct cfi_row *row = row_of                            ? row_of(walk.code, context)
                                    : stack_row_of(walk.code, &found) ? &found
                                                                      : NULL;
        if (!row)
            return STACK_CUT;
        if (row->is_signal_frame)
            return STACK_SIGNAL;
        if (row->registers[row->return_register].kind == CFI_UNDEFINED)
            return STACK_TOP;
        const void *const *slot = step(&walk, row);
        if (!slot)
            return STACK_CUT;
        if (visit && visit(slot, context))
            return STACK_STOPPED;
    }
}

HOT enum stack_end walk_from_here(stack_guide row_of, stack_visitor visit, void *context)
{
    __builtin_unwind_init(); /* saves all registers here, where the first step finds them */
    const enum stack_end end = walk_from_caller(row_of, visit, context);
    KEEP_FRAME;
    return end;
}

__attribute__((noinline)) enum stack_end stack_walk(stack_visitor visit, void *context)
{
    return walk_from_here(NULL, visit, context);
}

__attribute__((noinline)) enum stack_end stack_follow(stack_guide row_of, void *context)
{
    return walk_from_here(row_of, NULL, context);
}
