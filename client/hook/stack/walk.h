/* walk.h - walk the calling thread's stack, with no frame pointers and no risk of a fault. */
#pragma once

#include "client/hook/stack/frame.h"

#include <stdbool.h>

enum stack_end {
    STACK_STOPPED, /* by the visitor */
    STACK_SIGNAL,  /* at the entry to a signal handler */
    STACK_TOP,     /* or at code with no unwind table */
};

/* Is given where each function keeps its return address, innermost first. True stops the walk. */
typedef bool (*stack_visitor)(const void *const *return_slot, void *context);

/* Some microseconds, and 2 KiB of stack. Keeps errno. */
enum stack_end stack_walk(stack_visitor visit, void *context);

/* Whether the word at `address` can be read, given one that can. Keeps errno. */
bool stack_can_read(const void *address, const void *readable);
