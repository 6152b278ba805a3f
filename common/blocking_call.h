/* blocking_call.h - a call that may block for ever, made on a thread of its own. One thread owns
 * it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct errand;

/* `work` gets a copy of `data`, and must touch nothing else of the caller's. NULL if no thread can
 * be had. */
struct errand *errand_create(void (*work)(void *data), const void *data, size_t size);

/* Does not wait: work that is still going on tidies up after itself. */
void errand_destroy(struct errand *errand);

/* The copy as the work left it, which lasts as long as the errand; NULL if it is not done. */
const void *errand_await(struct errand *errand, uint64_t patience_ns);
