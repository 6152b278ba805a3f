/* suspended.h - calls that their thread has left without returning from them.
 * A user-level thread may come back to such a call, even in another thread of the kernel. After a
 * longjmp or an exception nobody does, and nothing tells the two apart. */
#pragma once

#include "client/hook/thread/recorder.h"

/* What the end of a call needs, beyond its arguments and its recorder's state. */
struct resumption {
    uint64_t start_ticks;
    uint64_t counted_ticks; /* since then, for other calls of the thread; all, if it has moved */
    union segment_party party;
};

/* Keeps the state of the recorder's call in progress, if there is room, and gives the recorder
 * statuses of its own. */
void suspended_add(struct recorder *recorder);

/* Makes it the call in progress of this recorder, which has none. False if it was not kept. */
bool suspended_take(const struct stack_frame *frame, struct recorder *recorder,
                    struct resumption *resumption);

bool suspended_holds(const struct stack_frame *frame, const void *return_address);

struct suspensions {
    uintptr_t highest_frame; /* 0 until there has been one */
    bool has_resumed;        /* so the program has user-level threads */
};

/* Read it with atomic loads. */
extern INTERNAL struct suspensions suspensions;
