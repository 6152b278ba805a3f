#include "tests/unit/analysis/scene.h"

Test(figures, ranks_compute_1_1_1_and_3_seconds_then_meet)
{
    const struct scene_part parts[] = {
        {"a", .world_size = 4, .steps = 40,
         RANKS({0, 1, 3, .sent_bytes = 100, .startup_s = 0.5}, {1, 1, 3, .sent_bytes = 300})},
        {"b", .world_size = 4, .steps = 40, RANKS({2, 1, 3}, {3, 3, 1, .sent_bytes = 800})},
    };
    json_t *report = REPORT(parts);
    EXPECT_TEXT(report, "state", "finished");
    EXPECT_NUMBER(report, "summary.wall_s", 4);
    EXPECT_NUMBER(report, "summary.elapsed_s", 4.5);
    EXPECT_NUMBER(report, "summary.compute_s", 1.5);
    EXPECT_NUMBER(report, "summary.mpi_s", 2.5);
    EXPECT_NUMBER(report, "summary.mpi_pct", 62.5);
    EXPECT_NUMBER(report, "summary.load_balance", 0.5);
    EXPECT_NUMBER(report, "summary.load_balance_over_time", 0.5);
    EXPECT_NUMBER(report, "summary.communication_efficiency", 0.75);
    EXPECT_NUMBER(report, "summary.parallel_efficiency", 0.375);
    EXPECT_NUMBER(report, "summary.slowest_rank", 3);
    EXPECT_TEXT(report, "summary.slowest_node", "b");
    EXPECT_NUMBER(report, "summary.sent_bytes_per_s", 300);
    EXPECT_NUMBER(report, "nodes.0.load_balance", 1);
    EXPECT_NUMBER(report, "nodes.0.sent_bytes_per_s", 100);
    EXPECT_NUMBER(report, "nodes.1.load_balance", 2.0 / 3);
    EXPECT_NUMBER(report, "timeline.7.mpi_pct", 62.5);
    EXPECT_NUMBER(report, "timeline.7.start_s", 0.7);
    EXPECT_ROWS(report, "notes", 0);
    json_decref(report);
}

Test(figures, lifecycle_is_no_mpi_time_and_a_newer_function_is)
{
    const struct scene_part parts[] = {
        {"a", RANKS({0, 1, 3, .startup_s = 9}, {1, 3, 1, .function = 4000})}};
    json_t *report = REPORT(parts);
    EXPECT_TEXT(report, "functions.0.name", "MPI_Init");
    EXPECT_NULL(report, "functions.0.mpi_time_pct");
    EXPECT_NUMBER(report, "functions.1.mpi_time_pct", 75);
    EXPECT_TEXT(report, "functions.2.name", "unknown-4000");
    EXPECT_NUMBER(report, "functions.2.mpi_time_pct", 25);
    json_decref(report);
}

Test(figures, what_a_byte_cap_has_summed_keeps_its_class_and_what_it_left_out_is_unknown)
{
    const struct scene_part parts[] = {
        {"a", .world_size = 2,
         RANKS({0, 1, 3, .calls = 7, .sent_bytes = 9, .has_peer = true, .peer = 1,
                .function = FUNCTION_REST_OF_CLASS + CLASS_COLLECTIVE})},
        {"b", .world_size = 2, .lacks_functions = true,
         RANKS({1, 1, 3, .calls = 7, .sent_bytes = 9, .has_peer = true, .peer = -1})}};
    json_t *report = REPORT(parts);
    EXPECT_TEXT(report, "functions.0.name", "other collective");
    EXPECT_NUMBER(report, "nodes.0.collective_calls", 7);
    EXPECT_NULL(report, "nodes.1.collective_calls");
    EXPECT_NULL(report, "summary.collective_calls");
    EXPECT_NUMBER(report, "summary.calls", 14);
    EXPECT_NUMBER(report, "peer_spreads.peers.min", 1);
    json_decref(report);
}

Test(figures, missing_ranks_are_not_zeros)
{
    const struct scene_part parts[] = {
        {"a", .world_size = 8, RANKS({0, 9, 1}, {1, 9, 1}, {3, 9, 1}, {4, 9, 1})}};
    json_t *report = REPORT(parts);
    EXPECT_NUMBER(report, "summary.load_balance", 1);
    EXPECT_NUMBER(report, "summary.compute_s", 9);
    EXPECT_NULL(report, "summary.interconnect");
    EXPECT_WORDS(report, "summary.verdict", "4 of 8 ranks that reported");
    EXPECT_WORDS(report, "notes.0", "4 of 8 ranks reported");
    EXPECT_WORDS(report, "notes.0", "(2,5-7)");
    EXPECT_WORDS(report, "notes.0", "all nodes share the results folder.");
    json_decref(report);
}

Test(figures, nodes_that_reported_at_different_times_are_not_unbalanced)
{
    const struct scene_part parts[] = {
        {"a", .world_size = 2, .steps = 10, RANKS({0, 9, 1, .running = true, .sent_bytes = 100})},
        {"b", .world_size = 2, .steps = 6, RANKS({1, 5.4, 0.6, .running = true, .sent_bytes = 60})},
    };
    json_t *report = REPORT(parts);
    EXPECT_TEXT(report, "state", "running");
    EXPECT_NUMBER(report, "summary.load_balance", 1);
    EXPECT_NUMBER(report, "summary.load_balance_over_time", 1);
    EXPECT_NUMBER(report, "summary.sent_bytes_per_s", 20);
    EXPECT_NUMBER(report, "timeline.39.end_s", 6);
    EXPECT_NUMBER(report, "timeline.39.sent_bytes_per_s", 20);
    EXPECT_WORDS(report, "summary.verdict", "So far, the run is healthy");
    json_decref(report);
}

Test(figures, the_timeline_ends_with_the_window_and_shows_no_false_drop)
{
    const struct scene_part parts[] = {
        {"a", .steps = 4, RANKS({0, 2, 0.5, .sent_bytes = 250}, {1, 4, 0})}};
    json_t *report = scene_report(parts, 1, (struct report_request){"timeline", .ranks = "0"});
    EXPECT_ROWS(report, "timeline", 25);
    EXPECT_NUMBER(report, "timeline.24.end_s", 2.5);
    EXPECT_NUMBER(report, "timeline.24.sent_bytes_per_s", 100);
    json_decref(report);
}

Test(figures, a_node_lost_early_is_left_out_of_the_balance)
{
    const struct scene_part parts[] = {
        {"a", .world_size = 3, .steps = 10, RANKS({0, 9, 1}, {1, 9, 1})},
        {"b", .world_size = 3, .steps = 1, .silent = true, RANKS({2, 0.1, 0.9, .running = true})},
    };
    json_t *report = REPORT(parts);
    EXPECT_TEXT(report, "state", "lost");
    EXPECT_TEXT(report, "ranks.2.state", "lost");
    EXPECT_NUMBER(report, "summary.load_balance", 1);
    EXPECT_NUMBER(report, "timeline.30.ranks", 2);
    EXPECT_NUMBER(report, "timeline.30.load_balance", 1);
    EXPECT_WORDS(report, "summary.verdict", "Node b went silent after 1.00 s");
    json_decref(report);
}

Test(figures, tables_older_than_the_tick_stay_consistent_and_say_so)
{
    const struct scene_part parts[] = {
        {"a", .detail_share = 0.25, RANKS({0, 6, 2, .running = true}, {1, 6, 2, .running = true})}};
    json_t *report = REPORT(parts);
    EXPECT_NUMBER(report, "summary.mpi_s", 2);
    EXPECT_NUMBER(report, "functions.0.time_s", 1);
    EXPECT_NUMBER(report, "functions.0.mpi_time_pct", 100);
    cr_expect(has_note(report, "up to 6.00 s older"));
    json_decref(report);
}

Test(figures, calls_from_other_threads_make_the_efficiencies_unknown)
{
    const struct scene_part parts[] = {
        {"a", .steps = 4,
         RANKS({0, 4, 0, .other_thread_calls = 9}, {1, 3, 1, .other_thread_calls = 9})}};
    json_t *report = REPORT(parts);
    EXPECT_NULL(report, "summary.load_balance");
    EXPECT_NULL(report, "summary.load_balance_over_time");
    EXPECT_NULL(report, "summary.parallel_efficiency");
    EXPECT_NULL(report, "summary.slowest_rank");
    EXPECT_NULL(report, "timeline.0.load_balance");
    EXPECT_WORDS(report, "summary.verdict", "threads");
    cr_expect(has_note(report, "90% of the calls"));
    json_decref(report);
}

Test(figures, a_zero_window_gives_nulls)
{
    const struct scene_part parts[] = {{"a", .steps = 1, RANKS({.rank = 0})}};
    json_t *report = REPORT(parts);
    EXPECT_NUMBER(report, "summary.wall_s", 0);
    EXPECT_NULL(report, "summary.mpi_pct");
    EXPECT_NULL(report, "summary.load_balance");
    EXPECT_NULL(report, "summary.sent_bytes_per_s");
    EXPECT_NULL(report, "summary.startup_s");
    EXPECT_NULL(report, "ranks.0.peak_rss_bytes");
    EXPECT_ROWS(report, "timeline", 0);
    EXPECT_WORDS(report, "summary.verdict", "too short");
    json_decref(report);
}

Test(figures, huge_counts_stop_at_the_largest_integer)
{
    const struct scene_part parts[] = {
        {"a", .steps = 2,
         RANKS({0, 9e9, 9e9, .calls = UINT64_MAX, .sent_bytes = UINT64_MAX, .has_peer = true},
               {1, 9e9, 9e9, .calls = UINT64_MAX, .sent_bytes = INT64_MAX}),
         .ports = {{"eth0", 99, 1, UINT64_MAX, UINT64_MAX, 1, UINT64_MAX}}}};
    json_t *report = REPORT(parts);
    const char *paths[] = {"summary.sent_bytes", "functions.0.calls", "peers.0.bytes",
                           "nodes.0.ports.0.tx_bytes", "interconnects.0.tx_bytes"};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        cr_expect_eq(json_integer_value(at(report, paths[i])), INT64_MAX, "%s", paths[i]);
    EXPECT_NUMBER(report, "summary.mpi_pct", 50);
    EXPECT_TEXT(report, "nodes.0.ports.0.kind", "unknown");
    EXPECT_NULL(report, "nodes.0.ports.0.utilization");
    json_decref(report);
}

Test(figures, programs_get_distinct_names)
{
    const struct scene_part parts[] = {
        {"a", RANKS({0, 1, 0, .executable = "/a/model"}, {1, 1, 0, .executable = "/b/model"},
                    {2, 1, 0, .executable = "/a/model", .appnum = 1},
                    {3, 1, 0, .name = "io", .appnum = 2}, {4, 1, 0, .name = "io", .appnum = 3},
                    {5, 1, 0, .name = "model#1", .appnum = 4},
                    {6, 1, 0, .executable = "ocean", .appnum = 5})}};
    struct run *run = scene_run(parts, 1);
    struct error err;
    struct figures *figures = figures_create(run, NULL, &err);
    cr_assert_not_null(figures);
    cr_expect_str_eq(figures->program_names, "model#0+model#1.2+io+model#1+ocean");
    cr_expect_eq(figures->programs[0].group.ranks, 2);
    cr_expect_eq(figures->programs[2].group.ranks, 2);
    cr_expect_float_eq(figures->rank_seconds, 7, 1e-9);
    figures_destroy(figures);
    run_destroy(run);
}

Test(figures, a_guess_and_an_ignored_setting_are_noted_once)
{
    const struct scene_part parts[] = {
        {"a", .world_size = 2, .guessed = true, .ignored_setting = "X=1", RANKS({0, 1, 0})},
        {"b", .world_size = 2, .guessed = true, .ignored_setting = "X=1", RANKS({1, 1, 0})},
    };
    json_t *report = REPORT(parts);
    EXPECT_ROWS(report, "notes", 2);
    cr_expect(has_note(report, "guess") && has_note(report, "X=1"));
    json_decref(report);
}
