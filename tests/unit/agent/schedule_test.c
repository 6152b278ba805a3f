#include "agentd/base/schedule.h"

#include <criterion/criterion.h>

static size_t points_until(uint64_t end_ns, uint32_t world_size)
{
    size_t points = 0;
    for (uint64_t age = 0, next; age < end_ns; age = next, points++) {
        next = schedule_point_after(age, world_size);
        cr_assert_eq(schedule_point_before(next - 1, world_size), age);
        cr_assert_eq(schedule_point_after(next - 1, world_size), next);
    }
    return points;
}

Test(schedule, the_grid_has_64_points_an_octave_and_fewer_for_huge_runs)
{
    const uint64_t dense_ns = 12800 * NS_PER_MS;
    cr_assert_eq(schedule_point_after(0, 400), 100 * NS_PER_MS);
    cr_assert_eq(points_until(dense_ns, 400), 128);
    cr_assert_eq(points_until(dense_ns << 10, 400), 128 + 10 * 64);
    cr_assert_eq(points_until(dense_ns << 10, LIMIT_WORLD_SIZE), 8 + 10 * 4);
}

Test(schedule, details_thin_out_but_totals_keep_their_promise)
{
    cr_assert_eq(schedule_detail_gap_ns(0, 16), NS_PER_S);
    cr_assert_leq(schedule_detail_gap_ns(120 * NS_PER_S, 16), 10 * NS_PER_S);
    cr_assert_eq(schedule_detail_gap_ns(86400 * NS_PER_S, 16), 300 * NS_PER_S);
    cr_assert_lt(schedule_totals_gap_ns(86400 * NS_PER_S, 16), LIMIT_TOTALS_S * NS_PER_S);
}

Test(schedule, a_settled_run_sends_every_other_totals_record_and_none_grows_15_s_old)
{
    const uint32_t world_size = 100000;
    uint64_t sent_ns = 0, detail_due_ns = 0, rounds = 0, sent = 0;
    for (uint64_t age_ns = 0; age_ns < 3600 * NS_PER_S; rounds++) {
        /* The run may end at any time, and its last detail is held too. */
        cr_assert_lt(age_ns + schedule_hold_ns(world_size, UINT32_MAX) - sent_ns,
                     14100 * NS_PER_MS);
        const bool detail = age_ns >= detail_due_ns;
        if (detail ||
            !schedule_skips_totals(age_ns, age_ns - sent_ns, detail_due_ns - age_ns, world_size)) {
            const uint64_t hold_ns = detail ? schedule_hold_ns(world_size, UINT32_MAX) : 0;
            cr_assert_lt(age_ns + hold_ns - sent_ns, 13 * NS_PER_S);
            sent_ns = age_ns;
            sent++;
        }
        if (detail)
            detail_due_ns = age_ns + schedule_detail_gap_ns(age_ns, world_size);
        age_ns += schedule_totals_gap_ns(age_ns, world_size) + rounds % 7 * NS_PER_MS;
    }
    cr_assert_lt(sent, rounds * 55 / 100);
    cr_assert_not(schedule_skips_totals(60 * NS_PER_S, 0, UINT64_MAX, world_size));
    cr_assert_not(schedule_skips_totals(3600 * NS_PER_S, 0, UINT64_MAX, 16));
}

Test(schedule, a_huge_run_sends_one_detail_in_its_first_minute_and_its_nodes_take_turns)
{
    cr_assert_geq(schedule_detail_gap_ns(0, 100000), 60 * NS_PER_S);
    cr_assert_eq(schedule_detail_gap_ns(86400 * NS_PER_S, LIMIT_WORLD_SIZE), 300 * NS_PER_S);
    cr_assert_eq(schedule_totals_gap_ns(0, 400), NS_PER_S);
    cr_assert_eq(schedule_totals_gap_ns(0, LIMIT_WORLD_SIZE), SCHEDULE_TOTALS_NS);
    cr_assert_eq(schedule_hold_ns(400, UINT32_MAX), 0);
    cr_assert_eq(schedule_hold_ns(100000, 0), 0);
    cr_assert_eq(schedule_hold_ns(LIMIT_WORLD_SIZE, UINT32_MAX), 6 * NS_PER_S);
}

Test(schedule, retries_start_quick_and_spread_out)
{
    cr_assert_eq(schedule_retry_ns(0, UINT32_MAX), 50 * NS_PER_MS);
    cr_assert_eq(schedule_retry_ns(UINT32_MAX, 0), 15 * NS_PER_S);
    cr_assert_eq(schedule_retry_ns(UINT32_MAX, UINT32_MAX), 30 * NS_PER_S);
}
