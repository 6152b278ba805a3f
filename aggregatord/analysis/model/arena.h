/* arena.h - memory for unpacked records, which is all given back at once. A large run has a million
 * columns, and malloc, free and page faults took a fifth of the time of its summary. */
#pragma once

#include <stddef.h>

/* Starts zeroed. */
struct arena {
    struct block *newest;
    size_t used_bytes; /* of the newest block */
    size_t total_bytes;
};

/* NULL if out of memory. */
void *arena_take(struct arena *pool, size_t size);

/* Moves all of `other` into the pool. */
void arena_absorb(struct arena *pool, struct arena *other);

void arena_empty(struct arena *pool);

/* calloc, with few page faults if it is large. */
void *arena_calloc(size_t count, size_t size);
