#include "common/array.h"

#include <criterion/criterion.h>
#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>

Test(array, rows_survive_any_mix_of_growing_and_shrinking)
{
    srand48(14);
    uint32_t *rows = NULL;
    size_t count = 0;
    for (int step = 0; step < 2000; step++) {
        count = lrand48() % 8 ? count : count / (size_t)(2 + lrand48() % 50);
        const size_t more = (size_t)lrand48() % 20;
        cr_assert(ARRAY_RESERVE(rows, count, more));
        cr_assert_geq(malloc_usable_size(rows), (count + more) * sizeof *rows);
        for (size_t i = 0; i < count; i++)
            if (rows[i] != i)
                cr_assert_fail("row %zu is lost at step %d", i, step);
        for (const size_t end = count + more; count < end; count++)
            rows[count] = (uint32_t)count;
    }
    free(rows);
}

Test(array, a_size_that_overflows_leaves_the_array_as_it_was)
{
    uint64_t *rows = NULL;
    cr_assert(ARRAY_RESERVE(rows, 0, 1));
    const uint64_t *before = rows;
    cr_assert_not(ARRAY_RESERVE(rows, 1, SIZE_MAX));
    cr_assert_eq(rows, before);
    free(rows);
}
