/* heap.c - small blocks come in powers of two, each size with a free list. Others are mappings. */
#include "client/hook/base/heap.h"

#include "client/preload/compiler.h"

#include <string.h>
#include <sys/mman.h>

enum { SMALLEST_BYTES = 64, SIZES = 7, LARGEST_BYTES = SMALLEST_BYTES << (SIZES - 1) };
enum { CHUNK_BYTES = 64 * 1024 };

struct free_block {
    struct free_block *next;
};

static struct {
    pthread_mutex_t lock;
    struct free_block *free[SIZES];
    char *unused; /* of the newest chunk */
    size_t unused_bytes;
} heap = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void *map(size_t bytes)
{
    KEEP_ERRNO;
    void *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return start == MAP_FAILED ? NULL : start;
}

static size_t size_of(size_t bytes)
{
    size_t size = 0;
    while ((size_t)SMALLEST_BYTES << size < bytes)
        size++;
    return size;
}

static void *take_unused(size_t bytes)
{
    if (heap.unused_bytes < bytes) {
        char *chunk = map(CHUNK_BYTES);
        if (!chunk)
            return NULL;
        heap.unused = chunk;
        heap.unused_bytes = CHUNK_BYTES;
    }
    heap.unused_bytes -= bytes;
    return heap.unused + heap.unused_bytes;
}

void *heap_alloc(size_t bytes)
{
    if (bytes > LARGEST_BYTES)
        return map(bytes);
    const size_t size = size_of(bytes);
    pthread_mutex_lock(&heap.lock);
    struct free_block *reused = heap.free[size];
    void *block = reused ? reused : take_unused((size_t)SMALLEST_BYTES << size);
    if (reused)
        heap.free[size] = reused->next;
    pthread_mutex_unlock(&heap.lock);
    return reused ? memset(block, 0, bytes) : block;
}

void heap_free(void *block, size_t bytes)
{
    KEEP_ERRNO;
    if (!block)
        return;
    if (bytes > LARGEST_BYTES) {
        munmap(block, bytes);
        return;
    }
    struct free_block *freed = block, **list = &heap.free[size_of(bytes)];
    pthread_mutex_lock(&heap.lock);
    freed->next = *list;
    *list = freed;
    pthread_mutex_unlock(&heap.lock);
}
