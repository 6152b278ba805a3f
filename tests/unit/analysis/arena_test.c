#include "aggregatord/analysis/model/arena.h"

#include <criterion/criterion.h>
#include <stdint.h>
#include <string.h>

Test(arena, columns_are_aligned_and_never_overlap_as_it_grows)
{
    enum { COLUMNS = 200, STEP_BYTES = 1021 };
    struct arena arena = {0};
    uint8_t *columns[COLUMNS];
    for (size_t i = 0; i < COLUMNS; i++) {
        columns[i] = arena_take(&arena, i * STEP_BYTES);
        cr_assert(columns[i] && (uintptr_t)columns[i] % sizeof(uint64_t) == 0);
        memset(columns[i], (int)i, i * STEP_BYTES);
    }
    for (size_t i = 1; i < COLUMNS; i++)
        cr_assert(columns[i][0] == i && columns[i][i * STEP_BYTES - 1] == i);
    arena_empty(&arena);
}

Test(arena, rows_are_zeroed_and_lie_apart_from_columns)
{
    enum { ROWS = 100 };
    struct arena arena = {0};
    struct error err;
    uint32_t *none, *rows;
    cr_assert(ARENA_ROWS(&arena, none, 0, &err) && ARENA_ROWS(&arena, rows, ROWS, &err));
    memset(arena_take(&arena, ROWS), 0xff, ROWS);
    for (size_t i = 0; i < ROWS; i++)
        cr_assert_eq(rows[i], 0);
    arena_empty(&arena);
}
