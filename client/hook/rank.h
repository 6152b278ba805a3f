/* rank.h - this process's life as a rank, from MPI_Init to MPI_Finalize. */
#pragma once

#include "client/hook/thread/recorder.h"

/* What the hook adds to RANK_COSTED_CALLS calls of each kind. Zeros if unknown. */
enum { RANK_COSTED_CALLS = 256 };
struct call_costs {
    uint64_t timed_ticks;
    uint64_t untimed_ticks;
};

/* Each `before` returns whether its `after` is due: not in a nested or repeated call. */
bool rank_before_init(const void *caller);
bool rank_asks_for_trace(void);
/* `costs` is NULL unless the call succeeded, the library is open and the clock is calibrated. */
void rank_after_init(enum function_id function, const struct call_costs *costs);
bool rank_before_finalize(const void *caller);
/* FUNCTION_NONE if the rank ends with no call. */
void rank_after_finalize(enum function_id function);

/* recorder_admit, which also still publishes and offers the segment once a cap has ended the
 * counting. */
struct recorder *rank_admit(const struct stack_frame *frame, enum function_id function);

/* MPI_Abort is about to be called; `caller` is NULL if it has returned. Safe inside another call.
 */
void rank_note_abort(const void *caller);

/* From any thread. */
void rank_mark(struct mark mark);

/* The slow work, after a call that ended when the recorder was due. Sets the next time. */
void rank_do_periodic_work(struct recorder *recorder, uint64_t end_ticks);
