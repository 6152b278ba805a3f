#include "client/hook/base/heap.h"

#include <criterion/criterion.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static void assert_filled(const unsigned char *block, size_t bytes, unsigned char value)
{
    cr_assert(block[0] == value && memcmp(block, block + 1, bytes - 1) == 0);
}

Test(heap, blocks_come_zeroed_and_aligned_and_never_overlap)
{
    enum { HELD = 200 };
    struct {
        unsigned char *block;
        size_t bytes;
    } held[HELD] = {0};
    unsigned seed = 1;
    for (int step = 0; step < 3000; step++) {
        const int i = rand_r(&seed) % HELD;
        if (held[i].block)
            assert_filled(held[i].block, held[i].bytes, (unsigned char)(i + 1));
        heap_free(held[i].block, held[i].bytes);
        const size_t most = (size_t)4 << rand_r(&seed) % 13;
        held[i].bytes = 1 + (size_t)rand_r(&seed) % most;
        held[i].block = heap_alloc(held[i].bytes);
        cr_assert(held[i].block && (uintptr_t)held[i].block % 64 == 0);
        assert_filled(held[i].block, held[i].bytes, 0);
        memset(held[i].block, i + 1, held[i].bytes);
    }
}
