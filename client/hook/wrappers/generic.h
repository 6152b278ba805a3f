/* generic.h - one wrapper for any function, which reads its row at run time.
 * It takes the same steps as an inlined one. It is slower by some nanoseconds, and far smaller. */
#pragma once

#include "client/hook/mpi/next_symbol.h"
#include "client/hook/rules/call.h"

enum { GENERIC_MOST_PARAMETERS = 13 };

/* `frame` is the exported function's, and `words` has one for each parameter of the row. */
int generic_call(enum entry_point entry, enum function_id function, const struct stack_frame *frame,
                 const mpi_word *words);

/* accounting_end, also for a call that was suspended. */
void generic_end(struct call *call, void (*rule)(struct call *), const struct stack_frame *frame,
                 int result);

/* Ends a poll that has returned to find itself suspended. Returns `result`. */
COLD int generic_end_suspended(enum function_id function, struct recorder *recorder, bool watching,
                               const struct stack_frame *frame, const mpi_word *words, int result);

/* Ends a test where repeated_test_end does not. Returns `result`. */
int generic_end_repeat(enum function_id function, struct recorder *recorder,
                       const struct stack_frame *frame, int result);

/* Passes on a wait, test or MPI_Request_get_status that is not to be counted, and follows the
 * requests that it completes. The row's parameters come last, each as an mpi_word. */
COLD int generic_pass_completion(enum entry_point entry, enum function_id function,
                                 const void *caller, ...);

/* What a wrapper knows of a timed call when it has read the end. */
struct timed_call {
    struct recorder *recorder;
    struct site *site;
    struct cached_peer *peer;
    uint64_t start_ticks;
    uint64_t end_ticks;
    bool watching;
};

/* For such a call that failed, was suspended, found its recorder due or lacks its peer. Returns
 * `result`. */
COLD int generic_finish(enum function_id function, const struct timed_call *timed,
                        const struct stack_frame *frame, const mpi_word *words, int result);
