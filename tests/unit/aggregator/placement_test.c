#include "tests/unit/aggregator/store_rig.h"

#include "aggregatord/ingest/clock_offset.h"
#include "common/units.h"

/* One rank of a world of two. */
#define RANK(part, rank, ...)                                                   \
    (struct rig_part)                                                           \
    {                                                                           \
        .id = (part), .first = (rank), .ranks = 1, .world_size = 2, __VA_ARGS__ \
    }

Test(placement, a_recurring_key_gives_runs_that_later_nodes_join_by_nearest_start)
{
    const struct reader rig = rig_open();
    cr_assert_eq(rig_place(&rig, RANK(1, 0, .processes = 1, .start_s = 1000)), 1);
    cr_assert_eq(rig_place(&rig, RANK(2, 0, .processes = 2, .start_s = 1060)), 2);
    cr_assert_eq(rig_place(&rig, RANK(3, 1, .processes = 2, .start_s = 1055)), 2);
    cr_assert_eq(rig_place(&rig, RANK(4, 1, .processes = 1, .start_s = 1300)), 1);
    rig_close(&rig);
}

Test(placement, the_same_invocation_comes_before_the_nearest_start)
{
    const struct reader rig = rig_open();
    cr_assert_eq(rig_place(&rig, RANK(1, 0, .processes = 1, .invocation = 8, .start_s = 0)), 1);
    cr_assert_eq(rig_place(&rig, RANK(2, 0, .processes = 2, .invocation = 9, .start_s = 10)), 2);
    cr_assert_eq(rig_place(&rig, RANK(3, 1, .processes = 1, .invocation = 8, .start_s = 300)), 1);
    rig_close(&rig);
}

Test(placement, the_highest_step_wins_whichever_node_is_first)
{
    char *const rivals[] = {"", "batch", "interactive", "9"};
    for (size_t i = 0; i < 2 * sizeof rivals / sizeof *rivals; i++) {
        char *const steps[] = {rivals[i / 2], "10"};
        const struct reader rig = rig_open();
        rig_place(&rig, RANK(1, 0, .step = steps[i % 2]));
        rig_place(&rig, RANK(2, 1, .step = steps[1 - i % 2]));
        cr_assert_eq(rig_integer(&rig, "SELECT step FROM runs"), 10);
        rig_close(&rig);
    }
}

Test(placement, distant_starts_join_only_through_a_shared_process)
{
    const struct reader rig = rig_open();
    cr_assert_eq(rig_place(&rig, RANK(1, 0, .start_s = 0)), 1);
    cr_assert_eq(rig_place(&rig, RANK(2, 1, .start_s = 3600)), 2);
    cr_assert_eq(rig_place(&rig, RANK(3, 0, .start_s = 3600)), 1);
    rig_close(&rig);
}

Test(placement, users_never_share_a_run)
{
    const struct reader rig = rig_open();
    cr_assert_eq(rig_place(&rig, RANK(1, 0, .uid = 1)), 1);
    cr_assert_eq(rig_place(&rig, RANK(2, 1, .uid = 2)), 2);
    cr_assert(rig_send(&rig, RANK(3, 1, .uid = 1), RIG_DETAIL, 1));
    cr_assert_not(rig_send(&rig, RANK(3, 1, .uid = 2), RIG_DETAIL, 2));
    rig_close(&rig);
}

Test(placement, a_part_moves_when_a_later_rank_shows_it_to_be_misplaced)
{
    const struct reader rig = rig_open();
    struct rig_part growing = RANK(2, 0, .processes = 2);
    cr_assert_eq(rig_place(&rig, RANK(1, 1, .processes = 1)), 1);
    cr_assert(rig_send(&rig, growing, RIG_DETAIL, 1));
    cr_assert_eq(rig_integer(&rig, "SELECT count(*) FROM runs"), 1);
    growing.ranks = 2;
    cr_assert_eq(rig_place(&rig, growing), 2);
    cr_assert_eq(rig_place(&rig, RANK(3, 0, .processes = 1)), 1);
    rig_write_summaries(&rig);
    cr_assert_eq(rig_integer(&rig, "SELECT count(*) FROM runs WHERE ranks_seen = 2"), 2);
    rig_close(&rig);
}

Test(clock_offset, ignores_a_delayed_hello_and_follows_a_step)
{
    struct clock_readings offset = {0};
    clock_offset_add(&offset, 700 * NS_PER_S, 1000 * NS_PER_S);
    clock_offset_add(&offset, 705 * NS_PER_S, 1020 * NS_PER_S);
    cr_assert_float_eq(clock_offset_s(&offset), -300, 1e-9);
    for (int i = 0; i < CLOCK_OFFSET_READINGS; i++)
        clock_offset_add(&offset, 100 * NS_PER_S, 1100 * NS_PER_S);
    cr_assert_float_eq(clock_offset_s(&offset), -1000, 1e-9);
}
