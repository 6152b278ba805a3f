/* lifecycle.h - the calls that start and end MPI, which sessions allow many times over.
 * The first to start it makes the process a rank. MPI_Finalize ends the rank unless a session is
 * open; otherwise the rank ends at exit, since another session may follow. The calls in between are
 * counted like any other. */
#pragma once

#include "client/hook/rules/call.h"

enum lifecycle_rule { LIFECYCLE_init, LIFECYCLE_finalize };

enum lifecycle_part { PART_NESTED, PART_FIRST, PART_COUNTED, PART_UNCOUNTED, PART_LAST };

/* What `before` returns is for `after`. */
enum lifecycle_part lifecycle_before(struct call *call, enum lifecycle_rule rule,
                                     const struct frame *frame);
void lifecycle_after(struct call *call, enum lifecycle_rule rule, enum lifecycle_part part,
                     const struct frame *frame, int result);
