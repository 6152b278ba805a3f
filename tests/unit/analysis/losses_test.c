#include "aggregatord/analysis/figures/core_time.h"
#include "tests/unit/analysis/scene.h"

static struct core_time core_time_in(const struct scene_part *part)
{
    struct error err;
    struct run *run = scene_run(part, 1);
    struct figures *figures = figures_create(run, NULL, &err);
    cr_assert_not_null(figures, "%s", err.text);
    const struct core_time time = core_time_of(figures);
    figures_destroy(figures);
    run_destroy(run);
    return time;
}

#define CORE_TIME(...) core_time_in(&(struct scene_part){"n1", RANKS(__VA_ARGS__)})
#define RECEIVING .function = FUNCTION_Recv

static void expect_lost(struct core_time time, double lost_s, double used_s)
{
    cr_expect_float_eq(time.mpi_lost_s + time.imbalance_lost_s, lost_s, 1e-6);
    cr_expect_float_eq(time.core_s, used_s, 1e-6);
}

Test(losses, a_server_waits_by_design)
{
    expect_lost(CORE_TIME({0, 9, 1, .name = "model"}, {1, 0.5, 9.5, .name = "io"}), 1, 20);
    expect_lost(CORE_TIME({0, 9, 1}, {1, 9, 1}, {2, 0.5, 9.5, RECEIVING}), 2, 30);
}

Test(losses, ranks_that_merely_lack_work_do_not)
{
    expect_lost(CORE_TIME({0, 9, 1}, {1, 9, 1}, {2, 0.5, 9.5}), 11.5, 30);
    expect_lost(CORE_TIME({0, 9, 1}, {1, 0.5, 9.5, RECEIVING}, {2, 0.5, 9.5, RECEIVING}), 20, 30);
    expect_lost(CORE_TIME({0, 9, 1, .name = "ocean"}, {1, 3, 7, .name = "air"}), 8, 20);
}

Test(losses, a_suspension_is_neither_lost_nor_used)
{
    expect_lost(CORE_TIME({0, 3, 0, .suspended_s = 12}, {1, 1.5, 1.5, .suspended_s = 12}), 1.5, 6);
}

Test(losses, a_rank_that_was_stopped_alone_is_the_only_finding)
{
    const struct scene_part parts[] = {{"n1", RANKS({0, 3, 12}, {1, 3, 0, .suspended_s = 12})}};
    json_t *report = REPORT(parts);
    EXPECT_ROWS(report, "findings", 1);
    EXPECT_TEXT(report, "findings.0.kind", "stopped");
    EXPECT_NUMBER(report, "findings.0.cost_s", 12);
    EXPECT_NUMBER(report, "findings.0.ranks.0", 1);
    json_decref(report);
}
