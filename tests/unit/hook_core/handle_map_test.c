#include "client/hook/base/handle_map.h"

#include <criterion/criterion.h>
#include <stdlib.h>

Test(handle_map, agrees_with_an_array_under_random_use)
{
    enum { KEYS = 3000, STRIDE = 0x300 };
    static uint64_t expected[KEYS];
    struct handle_map map = {.limit = KEYS};
    unsigned seed = 1;
    for (uint64_t step = 1; step < 200000; step++) {
        size_t index = (size_t)rand_r(&seed) % (1 + step * KEYS / 200000);
        uintptr_t key = (index + 1) * STRIDE * (index % 7 + 1) + index;
        uint64_t *value = handle_map_find(&map, key);
        if ((value ? *value : 0) != expected[index])
            cr_assert_fail("step %lu", step);
        expected[index] = value && rand_r(&seed) % 2 ? 0 : step;
        if (expected[index])
            *(uint64_t *)handle_map_put(&map, key) = step;
        else
            handle_map_remove(&map, value);
    }
    handle_map_free(&map);
}

Test(handle_map, at_its_limit_takes_no_new_key_until_one_leaves)
{
    struct handle_map map = {.limit = 64};
    for (uintptr_t key = 1; key <= 64; key++)
        cr_assert_not_null(handle_map_put(&map, key));
    cr_assert_null(handle_map_put(&map, 65));
    handle_map_remove(&map, handle_map_put(&map, 7));
    cr_assert_not_null(handle_map_put(&map, 65));
    handle_map_free(&map);
}
