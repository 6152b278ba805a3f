#include "agentd/base/crowding.h"

#include <criterion/criterion.h>

Test(crowding, large_tables_come_less_often_but_never_lag_by_half_the_run)
{
    cr_assert_lt(crowding_detail_gap_ns(60 * NS_PER_S, 300), NS_PER_S);
    cr_assert_eq(crowding_detail_gap_ns(10 * NS_PER_S, 20000), 10 * NS_PER_S);
    cr_assert_eq(crowding_detail_gap_ns(3600 * NS_PER_S, 20000), 60 * NS_PER_S);
    cr_assert_eq(crowding_detail_gap_ns(3600 * NS_PER_S, 2000000), 300 * NS_PER_S);
}

Test(crowding, only_a_full_node_in_an_older_run_skips_points)
{
    cr_assert_eq(crowding_point_ns(61 * NS_PER_S, NS_PER_S, 128), 64 * NS_PER_S);
    cr_assert_eq(crowding_point_ns(64 * NS_PER_S, NS_PER_S, 128), 64 * NS_PER_S);
    cr_assert_eq(crowding_point_ns(61 * NS_PER_S, NS_PER_S, 64), 61 * NS_PER_S);
    cr_assert_eq(crowding_point_ns(11 * NS_PER_S, NS_PER_S, 128), 11 * NS_PER_S);
}
