/* arena.h - memory that is all freed at once. A large run's records have a million columns, for
 * which malloc, free and page faults would take a fifth of the time of its summary. */
#pragma once

#include "common/error.h"

#include <stddef.h>

/* Starts zeroed. */
struct arena {
    struct block *newest;
    size_t used_bytes; /* of the newest block */
    size_t total_bytes;
};

/* NULL if out of memory. */
void *arena_take(struct arena *arena, size_t size);

/* Moves all of `other` into the arena. */
void arena_absorb(struct arena *arena, struct arena *other);

void arena_empty(struct arena *arena);

/* As calloc, with few page faults if it is large, and not NULL for a count of 0. */
void *rows_create(size_t count, size_t size, struct error *err);

/* The same, but the rows belong to the arena. The macro sets the pointer `rows`, and yields it. */
void *arena_rows(struct arena *arena, size_t count, size_t size, struct error *err);
#define ARENA_ROWS(arena, rows, count, err)                                                        \
    ((rows) = arena_rows(arena, count, sizeof *(rows), err)) /* NOLINT(bugprone-sizeof-expression) \
                                                              */
