#include "aggregatord/ingest/agents.h"
#include "common/clock.h"

#include <criterion/criterion.h>

Test(fleet, a_recalled_node_is_missed_once_and_only_after_its_time_to_return)
{
    struct error err;
    struct fleet *fleet = fleet_create(&err);
    const uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    fleet_recall(fleet, "long-gone", 9000, true);
    fleet_recall(fleet, "n1", 5, false);
    fleet_recall(fleet, "n2", 5, false);
    cr_assert_not(fleet_take_moves(fleet, start_ns + 59 * NS_PER_S).any);

    const uint64_t later_ns = clock_ns(CLOCK_MONOTONIC) + 60 * NS_PER_S;
    const struct fleet_moves moves = fleet_take_moves(fleet, later_ns);
    cr_assert(moves.gone.count == 2 && moves.back.count == 0);
    cr_assert_str_eq(moves.gone.first, "n1");
    cr_assert_not(fleet_take_moves(fleet, later_ns).any);
    fleet_destroy(fleet);
}
