/* heap.h - the hook's own memory. Blocks from malloc would pass for the program's leaks, since a
 * leak checker does not look for pointers in the memory that we map. These keep errno. */
#pragma once

#include <stddef.h>

/* Zeroed and aligned to a cache line, or NULL. */
void *heap_alloc(size_t bytes);

/* `bytes` is what was asked for. Accepts NULL. */
void heap_free(void *block, size_t bytes);
