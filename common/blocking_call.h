/* blocking_call.h - a call that may block for ever, made on a thread of its own. It has one
 * owner. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct blocking_call;

/* `work` gets a copy of `data`, and must touch nothing else of the caller's. NULL if no thread can
 * be had. */
struct blocking_call *blocking_call_create(void (*work)(void *data), const void *data, size_t size);

/* Does not wait: a thread that is still working frees the call when it is done. */
void blocking_call_destroy(struct blocking_call *call);

/* The copy as the work left it, which lasts as long as the call; NULL if it is not done. */
const void *blocking_call_await(struct blocking_call *call, uint64_t timeout_ns);
