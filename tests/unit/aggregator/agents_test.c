#include "aggregatord/ingest/agents.h"
#include "common/clock.h"

#include <criterion/criterion.h>

Test(agents, a_restored_node_is_missed_once_and_only_after_its_time_to_return)
{
    struct error err;
    struct agents *agents = agents_create(&err);
    const uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    agents_restore(agents, "long-gone", 9000, true);
    agents_restore(agents, "n1", 5, false);
    agents_restore(agents, "n2", 5, false);
    cr_assert_not(agents_take_changes(agents, start_ns + 59 * NS_PER_S).any);

    const uint64_t later_ns = clock_ns(CLOCK_MONOTONIC) + 60 * NS_PER_S;
    const struct agents_changes changes = agents_take_changes(agents, later_ns);
    cr_assert(changes.gone.count == 2 && changes.back.count == 0);
    cr_assert_str_eq(changes.gone.first, "n1");
    cr_assert_not(agents_take_changes(agents, later_ns).any);
    agents_destroy(agents);
}
