/* arena.h - memory for unpacked records, which is all given back at once. A large run has a million
 * columns, and malloc, free and page faults took a fifth of the time of its summary. */
#pragma once

#include <stddef.h>

/* Starts zeroed. */
struct pool {
    struct block *newest;
    size_t used_bytes; /* of the newest block */
    size_t total_bytes;
};

/* NULL if out of memory. */
void *pool_take(struct pool *pool, size_t size);

/* Moves all of `other` into the pool. */
void pool_absorb(struct pool *pool, struct pool *other);

void pool_empty(struct pool *pool);

/* calloc, with few page faults if it is large. */
void *pool_zeroed(size_t count, size_t size);
