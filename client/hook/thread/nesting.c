/* nesting.c - addresses cannot tell: another stack may lie just below this one, and the stack of a
 * call that was left may be unmapped. So a call is nested if a walk up its own stack meets a call
 * that is suspended or in progress. That may have begun in another thread.
 * A call is among the suspended before it stops being in progress, so those are looked at last. */
#include "client/hook/thread/nesting.h"

#include "client/hook/stack/walk.h"
#include "client/hook/thread/suspended.h"
#include "client/preload/loader_lock.h"

bool nesting_is_in_doubt;

struct search {
    uintptr_t own;
    uintptr_t highest; /* of the frames that it may meet */
    bool found;
};

static uintptr_t highest_frame(void)
{
    uintptr_t highest = 0;
    for (const struct recorder *recorder = recorder_newest(); recorder; recorder = recorder->next) {
        const uintptr_t frame = (uintptr_t)LOAD_ACQUIRE(recorder->frame);
        highest = frame > highest ? frame : highest;
    }
    const uintptr_t suspended = LOAD_ACQUIRE(suspensions.highest_frame);
    return suspended > highest ? suspended : highest;
}

static bool is_open(const struct stack_frame *frame, const void *return_address)
{
    for (const struct recorder *recorder = recorder_newest(); recorder; recorder = recorder->next) {
        if (LOAD_ACQUIRE(recorder->frame) == frame &&
            LOAD_ACQUIRE(recorder->return_address) == return_address)
            return true;
    }
    return suspended_holds(frame, return_address);
}

static bool meet(const void *const *return_slot, void *context)
{
    struct search *search = context;
    const struct stack_frame *frame = frame_of_slot(return_slot);
    if ((uintptr_t)frame <= search->own)
        return false;
    search->found = is_open(frame, frame_code_address(*return_slot));
    return search->found || (uintptr_t)frame >= search->highest;
}

static bool search_stack(const struct stack_frame *frame, bool is_busy)
{
    struct search search = {(uintptr_t)frame, highest_frame(), false};
    if (search.own >= search.highest)
        return false;
    const enum stack_end end = stack_walk(meet, &search);
    return search.found || (end == STACK_SIGNAL && is_busy);
}

bool nesting_holds(struct recorder *recorder, const struct stack_frame *frame,
                   enum function_id function)
{
    const struct stack_frame *outer = LOAD_ACQUIRE(recorder->frame);
    const void *return_address = frame_return_address(frame);
    /* A site that has been counted is the program's, and most likely not in a callback now. */
    if ((!outer || LOAD_ACQUIRE(suspensions.has_resumed)) &&
        sites_known(&recorder->sites, return_address, function))
        return false;
    const uintptr_t distance = (uintptr_t)outer - (uintptr_t)frame;
    struct nesting_answer *answer =
        &recorder->nesting.answers[handle_hash((uintptr_t)return_address + distance, NESTING_BITS)];
    if (answer->return_address == return_address && answer->distance == distance)
        return answer->nested;
    /* Without the unwind tables, a call that begins inside another is most likely part of it. */
    LOADER_LOCK(is_held);
    if (!is_held)
        return outer;
    *answer = (struct nesting_answer){return_address, distance, search_stack(frame, outer)};
    return answer->nested;
}
