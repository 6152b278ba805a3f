/* array.h - growing arrays that need no capacity field: one that grows only through this has room
 * for its count rounded up to a power of two. NULL is an empty one, and the count may shrink. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Makes room in the pointer `rows` for `more` after its `count`. When out of memory it yields
 * false, and the array is as it was. */
#define ARRAY_RESERVE(rows, count, more) \
    array_reserve(&(rows), count, more, sizeof *(rows)) /* NOLINT(bugprone-sizeof-expression) */

bool array_reserve(void *address_of_rows, size_t count, size_t more, size_t row_bytes);

/* How many rows an array of this count has room for. */
size_t array_capacity(size_t count);
