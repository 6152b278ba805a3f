/* lifecycle.h - the calls that start and end MPI, which sessions allow many times over.
 * The first to start it makes the process a rank. MPI_Finalize ends the rank unless a session is
 * open; otherwise the rank ends at exit, since another session may follow. The calls in between are
 * counted like any other. */
#pragma once

#include "client/hook/rules/call.h"

enum lifecycle_rule { LIFECYCLE_init, LIFECYCLE_finalize };

enum lifecycle_call { CALL_NESTED, CALL_FIRST, CALL_COUNTED, CALL_UNCOUNTED, CALL_LAST };

/* What `before` returns is for `after`. */
enum lifecycle_call lifecycle_before(struct call *call, enum lifecycle_rule rule,
                                     const struct stack_frame *frame);
void lifecycle_after(struct call *call, enum lifecycle_rule rule, enum lifecycle_call kind,
                     const struct stack_frame *frame, int result);
