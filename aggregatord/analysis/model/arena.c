#include "aggregatord/analysis/model/arena.h"

#include "common/saturating.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
    HUGE_PAGE_BYTES = 2 * 1024 * 1024,
    /* Up to here each column is allocated alone, so that a sanitizer sees its bounds. */
    SMALL_ARENA_BYTES = 2 * HUGE_PAGE_BYTES,
    LARGEST_BLOCK_BYTES = 16 * HUGE_PAGE_BYTES,
};

struct block {
    struct block *older;
    size_t size;
    size_t mapped_bytes; /* 0 if it is from malloc */
    uint8_t bytes[];
};

static size_t rounded_up(size_t size, size_t unit)
{
    return (size + unit - 1) / unit * unit;
}

static struct block *block_for(const struct arena *arena, size_t size)
{
    if (arena->total_bytes < SMALL_ARENA_BYTES) {
        struct block *block = malloc(sizeof *block + size);
        if (block)
            *block = (struct block){arena->newest, size, 0};
        return block;
    }
    const size_t spare =
        arena->total_bytes < LARGEST_BLOCK_BYTES ? arena->total_bytes : LARGEST_BLOCK_BYTES;
    const size_t bytes = rounded_up(size + spare, HUGE_PAGE_BYTES);
    struct block *block =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block == MAP_FAILED)
        return NULL;
    madvise(block, bytes, MADV_HUGEPAGE);
    *block = (struct block){arena->newest, bytes - sizeof *block, bytes};
    return block;
}

void *arena_take(struct arena *arena, size_t size)
{
    size_t start = rounded_up(arena->used_bytes, sizeof(uint64_t));
    if (!arena->newest || start + size > arena->newest->size) {
        struct block *block = block_for(arena, size);
        if (!block)
            return NULL;
        arena->newest = block;
        arena->total_bytes += block->size;
        start = 0;
    }
    arena->used_bytes = start + size;
    return arena->newest->bytes + start;
}

void arena_absorb(struct arena *arena, struct arena *other)
{
    struct block **end = &other->newest;
    while (*end)
        end = &(*end)->older;
    if (other->newest)
        arena->used_bytes = other->used_bytes;
    *end = arena->newest;
    arena->newest = other->newest;
    arena->total_bytes += other->total_bytes;
    *other = (struct arena){0};
}

void arena_empty(struct arena *arena)
{
    for (struct block *block = arena->newest, *older; block; block = older) {
        older = block->older;
        if (block->mapped_bytes)
            munmap(block, block->mapped_bytes);
        else
            free(block);
    }
    *arena = (struct arena){0};
}

void *rows_create(size_t count, size_t size, struct error *err)
{
    uint8_t *bytes = calloc(count ? count : 1, size);
    if (!bytes) {
        error_describe(err, "out of memory for %zu rows of a run", count);
    } else if (count * size >= SMALL_ARENA_BYTES) {
        const size_t skipped = rounded_up((uintptr_t)bytes, HUGE_PAGE_BYTES) - (uintptr_t)bytes;
        madvise(bytes + skipped, count * size - skipped, MADV_HUGEPAGE);
    }
    return bytes;
}

void *arena_rows(struct arena *arena, size_t count, size_t size, struct error *err)
{
    const size_t header_rows = rounded_up(sizeof(struct block), size) / size;
    struct block *block = rows_create(saturating_sum(count, header_rows), size, err);
    if (!block)
        return NULL;
    block->older = arena->newest; /* its size stays 0, so that arena_take finds no room in it */
    arena->newest = block;
    return block->bytes;
}
