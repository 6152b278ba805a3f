#include "tests/unit/analysis/scene.h"

Test(verdict, a_run_with_ranks_missing_is_not_called_healthy)
{
    const struct scene_part parts[] = {
        {"a", .world_size = 4, .steps = 10, RANKS({0, 9.5, 0.5}, {1, 8.5, 1.5})}};
    json_t *report = REPORT(parts);
    EXPECT_TEXT(report, "summary.verdict",
                "Going by the 2 of 4 ranks that reported, compute sets the pace: the ranks compute "
                "for 90% of the time, with a load balance of 0.95.");
    json_decref(report);
}
