/* resumed.h - the end of a call that was suspended. It has been counted, with no time or size. */
#pragma once

#include "client/hook/rules/call.h"
#include "client/hook/thread/suspended.h"

/* Gives the call this thread's recorder. False if nothing more of it can be counted. */
COLD bool resumed_begin(struct call *call, const struct stack_frame *frame,
                        struct resumption *resumption);

COLD void resumed_end(struct call *call, void (*rule)(struct call *),
                      const struct resumption *resumption, int result);
