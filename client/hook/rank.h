/* rank.h - this process's life as a rank, from MPI_Init to MPI_Finalize. */
#pragma once

#include "client/hook/thread/recorder.h"

/* Each `before` returns whether its `after` is due: not in a nested or repeated call. */
bool rank_before_init(const void *caller);
/* `started` says that the call succeeded, and that the library is open. */
void rank_after_init(enum function_id function, bool started);
bool rank_before_finalize(const void *caller);
/* FUNCTION_NONE if the rank ends with no call. */
void rank_after_finalize(enum function_id function);

/* recorder_admit, which also keeps in touch with the agent once a cap has ended the counting. */
struct recorder *rank_admit(const struct frame *frame, enum function_id function);

/* MPI_Abort is about to be called, or with NULL has returned. Whatever else the rank is doing. */
void rank_note_abort(const void *caller);

/* From any thread. */
void rank_mark(struct mark mark);

/* The slow work, after a call that ended when the recorder was due. Sets the next time. */
void rank_tend(struct recorder *recorder, uint64_t end_ticks);
