#include "aggregatord/store/retention/limits.h"

#include <criterion/criterion.h>

#define GB UINT64_C(1000000000)

static struct store_limits following(struct store_limits last, uint64_t total_gb, uint64_t room_gb,
                                     uint64_t used_gb)
{
    struct store_limits limits = LIMITS_DEFAULT;
    limits_follow_disk(&limits, &last, &(struct disk){total_gb * GB, room_gb * GB}, used_gb * GB);
    return limits;
}

Test(limits, the_default_rises_with_the_disk_and_outlasts_a_full_one)
{
    const struct store_limits first = following((struct store_limits){0}, 1000, 800, 0);
    cr_assert_eq(first.max_bytes, 400 * GB);
    const struct store_limits crowded = following(first, 1000, 30, 20);
    cr_assert_eq(crowded.max_bytes, 400 * GB);
    cr_assert_eq(following(crowded, 1000, 810, 20).max_bytes, 400 * GB);
    cr_assert_eq(following(crowded, 3000, 2800, 20).max_bytes, 1400 * GB);
}

Test(limits, on_a_smaller_disk_the_default_fits)
{
    const struct store_limits first = following((struct store_limits){0}, 1000, 800, 0);
    const struct store_limits moved = following(first, 100, 100, 20);
    cr_assert_eq(moved.max_bytes, 90 * GB);
    cr_assert_eq(following(moved, 1000, 30, 20).max_bytes, 400 * GB);
}

Test(limits, the_default_cuts_nothing_that_was_within_the_last_limit)
{
    const struct store_limits unset =
        following((struct store_limits){.max_bytes = 900 * GB}, 1000, 1000, 700);
    cr_assert(limits_room_bytes(&unset) >= 700 * GB && unset.max_bytes < 710 * GB);
    cr_assert_eq(following(unset, 1000, 1000, 720).max_bytes, unset.max_bytes);
    const struct store_limits imported = following((struct store_limits){0}, 1000, 1000, 700);
    cr_assert_geq(limits_room_bytes(&imported), 700 * GB);
}
