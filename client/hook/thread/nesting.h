/* nesting.h - whether a call is made from inside another: by MPI, a tool, a callback or a signal
 * handler. If not, the other was left by a longjmp, an exception or a switch of stacks. */
#pragma once

#include "client/hook/stack/frame.h"
#include "proto/function.h"

#include <stdbool.h>

enum { NESTING_BITS = 6 };

/* One thread's answers, which spare it most walks of the stack. */
struct nesting {
    struct nesting_answer {
        const void *return_address;
        uintptr_t distance; /* from the call's frame to that of the thread's call in progress */
        bool nested;
    } answers[1 << NESTING_BITS];
};

/* Even a thread with no call in progress may be inside one: some call has been suspended, or a
 * second thread has called MPI. Atomic. */
extern INTERNAL bool nesting_is_in_doubt;

struct recorder;

bool nesting_holds(struct recorder *recorder, const struct stack_frame *frame,
                   enum function_id function);
