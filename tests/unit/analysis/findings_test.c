#include "tests/unit/analysis/scene.h"

Test(findings, a_run_with_no_cost_of_3_percent_raises_none)
{
    const struct scene_part parts[] = {
        {"a", .steps = 10, RANKS({0, 9.8, 0.2, .startup_s = 5}, {1, 9.4, 0.6})}};
    json_t *report = REPORT(parts);
    EXPECT_ROWS(report, "findings", 0);
    EXPECT_WORDS(report, "summary.verdict", "The run is healthy");
    json_decref(report);
}

Test(findings, a_healthy_run_has_its_small_costs_listed)
{
    const struct scene_part parts[] = {
        {"a", .steps = 10, RANKS({0, 9.5, 0.5, .startup_s = 5}, {1, 8.5, 1.5})}};
    json_t *report = REPORT(parts);
    EXPECT_ROWS(report, "findings", 2);
    EXPECT_NUMBER(report, "findings.0.cost_s", 0.5);
    EXPECT_NUMBER(report, "findings.1.cost_s", 0.5);
    EXPECT_TEXT(report, "summary.verdict",
                "The run is healthy and compute sets its pace: the ranks compute for 90% of the "
                "time, with a load balance of 0.95.");
    json_decref(report);
}

Test(findings, imbalance_names_the_rank_and_its_node)
{
    const struct scene_part parts[] = {
        {"n7", .steps = 30, RANKS({0, 1, 2}, {1, 1, 2}, {2, 1, 2}, {3, 3, 0})}};
    json_t *report = REPORT(parts);
    EXPECT_ROWS(report, "findings", 1);
    EXPECT_TEXT(report, "findings.0.kind", "imbalance");
    EXPECT_NUMBER(report, "findings.0.cost_s", 1.5);
    EXPECT_ROWS(report, "findings.0.ranks", 1);
    EXPECT_NUMBER(report, "findings.0.ranks.0", 3);
    EXPECT_ROWS(report, "findings.0.nodes", 1);
    EXPECT_TEXT(report, "findings.0.nodes.0", "n7");
    EXPECT_WORDS(report, "summary.verdict",
                 "rank 3 on n7 computes for 3.00 s against a mean of 1.50 s");
    json_decref(report);
}

Test(findings, a_rank_whose_calls_are_not_seen_is_not_the_slowest)
{
    const struct scene_part parts[] = {
        {"n7", .steps = 30, RANKS({0, 1, 2}, {1, 1, 2}, {2, 1, 2}, {3, 3, 0, .is_unseen = true})}};
    json_t *report = REPORT(parts);
    EXPECT_ROWS(report, "findings", 0);
    EXPECT_WORDS(report, "summary.verdict", "no MPI call was seen in 1 rank");
    json_decref(report);
}

/* Each of two ranks computes all of one turn and a fifth of the next. */
static json_t *take_turns(double wall_s, size_t steps, size_t steps_a_turn, const char *second)
{
    double shares[2][SCENE_STEPS];
    for (size_t r = 0; r < 2; r++)
        for (size_t s = 0; s < steps; s++)
            shares[r][s] = s / steps_a_turn % 2 == r ? 1 : 0.2;
    const struct scene_part parts[] = {
        {"a", .steps = steps,
         RANKS({0, 0.6 * wall_s, 0.4 * wall_s, .busy_shares = shares[0]},
               {1, 0.6 * wall_s, 0.4 * wall_s, .busy_shares = shares[1], .name = second})}};
    return REPORT(parts);
}

Test(findings, a_rotating_straggler_is_not_called_balanced)
{
    for (size_t i = 0; i < 2; i++) {
        json_t *report = i ? take_turns(2, 20, 2, NULL) : take_turns(60, 60, 3, NULL);
        EXPECT_NUMBER(report, "summary.load_balance", 1);
        EXPECT_NUMBER(report, "summary.load_balance_over_time", 0.6);
        EXPECT_ROWS(report, "findings", 1);
        EXPECT_ROWS(report, "findings.0.ranks", 0);
        EXPECT_TEXT(report, "findings.0.kind", "moving_straggler");
        json_decref(report);
    }
}

Test(findings, each_program_has_its_own_balance_over_time)
{
    double shares[2][SCENE_STEPS];
    for (size_t r = 0; r < 2; r++)
        for (size_t s = 0; s < SCENE_STEPS; s++)
            shares[r][s] = s % 2 == r ? 1 : 0.2;
    const struct scene_part parts[] = {
        {"a", .steps = SCENE_STEPS,
         RANKS({0, 76.8, 51.2, .name = "air", .busy_shares = shares[0]},
               {1, 76.8, 51.2, .name = "air", .busy_shares = shares[1]},
               {2, 76.8, 51.2, .name = "sea", .busy_shares = shares[0]},
               {3, 76.8, 51.2, .name = "sea", .busy_shares = shares[0]})}};
    json_t *report = scene_report(parts, 1, (struct report_request){.view = "programs"});
    EXPECT_NUMBER(report, "programs.0.load_balance", 1);
    EXPECT_NUMBER(report, "programs.0.load_balance_over_time", 0.6);
    EXPECT_NUMBER(report, "programs.1.load_balance_over_time", 1);
    json_decref(report);
}

/* Points 16 s apart, and slices of 2 s. The two nodes' ranks compute in turn, or together. */
static json_t *slice_turns(bool together, struct report_request request)
{
    double shares[2][SCENE_STEPS];
    for (size_t r = 0; r < 2; r++)
        for (size_t s = 0; s < SCENE_STEPS; s++)
            shares[r][s] = s % 2 == (together ? 0 : r) ? 1 : 0.2;
    struct scene_part parts[2];
    for (uint32_t r = 0; r < 2; r++)
        parts[r] = (struct scene_part){r ? "b" : "a", .world_size = 2, .steps = SCENE_STEPS,
                                       .steps_a_point = 8,
                                       RANKS({r, 76.8, 51.2, .busy_shares = shares[r]})};
    return scene_report(parts, 2, request);
}

Test(findings, slices_show_a_straggler_that_moves_between_the_points)
{
    json_t *report = slice_turns(false, (struct report_request){0});
    EXPECT_NUMBER(report, "summary.load_balance_over_time", 0.6);
    EXPECT_NUMBER(report, "summary.balance_interval_s", 2);
    EXPECT_TEXT(report, "findings.0.kind", "moving_straggler");
    EXPECT_NUMBER(report, "findings.0.cost_s", 51.2);
    json_decref(report);

    report = slice_turns(false, (struct report_request){.ranks = "0-1"});
    EXPECT_NUMBER(report, "summary.load_balance_over_time", 1);
    EXPECT_NUMBER(report, "summary.balance_interval_s", 16);
    json_decref(report);
}

Test(findings, the_instants_show_a_straggler_that_moves_too_fast_for_the_timeline)
{
    json_t *report = slice_turns(false, (struct report_request){.ranks = "0-1"});
    EXPECT_NUMBER(report, "summary.load_balance_over_time", 1);
    EXPECT_TEXT(report, "findings.0.kind", "moving_straggler");
    EXPECT_NUMBER(report, "findings.0.cost_s", 51.2);
    json_decref(report);
}

Test(findings, slices_make_no_straggler_of_common_phases_or_of_a_node_left_out)
{
    for (size_t together = 0; together < 2; together++) {
        json_t *report =
            slice_turns(together, (struct report_request){.node = together ? NULL : "b"});
        EXPECT_NUMBER(report, "summary.load_balance_over_time", 1);
        json_decref(report);
    }
}

Test(findings, a_node_with_fewer_points_is_no_straggler)
{
    double shares[SCENE_STEPS];
    for (size_t s = 0; s < SCENE_STEPS; s++)
        shares[s] = s % 2 ? 1 : 0.2;
    const struct scene_part parts[] = {
        {"a", .world_size = 3, .steps = SCENE_STEPS, RANKS({0, 76.8, 51.2, .busy_shares = shares})},
        {"b", .world_size = 3, .steps = SCENE_STEPS / 4, RANKS({1, 76.8, 51.2}, {2, 76.8, 51.2})}};
    json_t *report = REPORT(parts);
    EXPECT_NUMBER(report, "summary.load_balance_over_time", 1);
    json_decref(report);
}

Test(findings, programs_that_take_turns_are_no_straggler)
{
    json_t *report = take_turns(60, 60, 3, "air");
    EXPECT_ROWS(report, "findings", 1);
    EXPECT_TEXT(report, "findings.0.kind", "coupling");
    EXPECT_NUMBER(report, "findings.0.cost_s", 24);
    EXPECT_WORDS(report, "findings.0.text", "take turns");
    json_decref(report);
}

Test(findings, an_idle_io_program_does_not_unbalance_the_others)
{
    const struct scene_part parts[] = {
        {"a", .steps = 10,
         RANKS({0, 9.8, 0.2}, {1, 9.8, 0.2}, {2, 0.1, 9.9, .appnum = 1},
               {3, 0.5, 9.5, .appnum = 1})}};
    json_t *report = REPORT(parts);
    EXPECT_NUMBER(report, "programs.0.load_balance", 1);
    EXPECT_NUMBER(report, "programs.1.mpi_pct", 97);
    EXPECT_ROWS(report, "findings", 0);
    EXPECT_WORDS(report, "summary.verdict", "1.00 in app#0, while app#1 mostly waits");
    json_decref(report);
}

Test(findings, imbalance_beside_an_io_program_is_of_its_own_program)
{
    const struct scene_part parts[] = {
        {"a", .steps = 10, RANKS({0, 4, 6}, {1, 10, 0}, {2, 0.1, 9.9, .name = "io"})}};
    json_t *report = REPORT(parts);
    EXPECT_ROWS(report, "findings", 1);
    EXPECT_NUMBER(report, "findings.0.cost_s", 3);
    EXPECT_WORDS(report, "summary.verdict", "mean of 7.00 s in app");
    json_decref(report);
}

Test(findings, a_program_that_waits_for_another_should_give_it_ranks)
{
    const struct scene_part parts[] = {
        {"a", RANKS({0, 10, 0, .name = "ocean"}, {1, 4, 6, .name = "air"})},
        {"a",
         RANKS({0, 10, 0, .name = "ocean"}, {1, 1, 9, .name = "air"}, {2, 1, 9, .name = "air"})},
    };
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        json_t *report = scene_report(&parts[i], 1, (struct report_request){0});
        EXPECT_ROWS(report, "findings", 1);
        EXPECT_NUMBER(report, "findings.0.cost_s", i ? 6 : 3);
        EXPECT_WORDS(report, "findings.0.text", "Move ranks from air to ocean");
        json_decref(report);
    }
}

Test(findings, communication_names_the_function_that_is_not_just_waiting)
{
    const struct scene_part parts[] = {
        {"a", .steps = 10,
         RANKS({0, 2, 8, .function = FUNCTION_Sendrecv, .sent_bytes = 200000},
               {1, 5, 5, .function = FUNCTION_Alltoall, .sent_bytes = 200000})}};
    json_t *report = REPORT(parts);
    EXPECT_TEXT(report, "findings.0.kind", "communication");
    EXPECT_NUMBER(report, "findings.0.cost_s", 5);
    EXPECT_WORDS(report, "summary.verdict", "above all in MPI_Alltoall");
    EXPECT_TEXT(report, "findings.1.kind", "imbalance");
    json_decref(report);

    report = scene_report(parts, 1, (struct report_request){.ranks = "0"});
    EXPECT_WORDS(report, "summary.verdict", "1 of 2 ranks selected, communication costs 5.00 s");
    EXPECT_WORDS(report, "findings.1.text", "Waiting for other ranks costs 3.00 s");
    json_decref(report);
}

Test(findings, barriers_are_not_blamed_on_the_network)
{
    const struct scene_part parts[] = {{"a", RANKS({0, 5, 5}, {1, 5, 5})}};
    json_t *report = REPORT(parts);
    EXPECT_WORDS(report, "summary.verdict", "Synchronisation costs 5.00 s (50% of the run)");
    json_decref(report);
}

Test(findings, an_aborted_run_names_the_first_to_die_whatever_the_filter)
{
    const struct scene_part parts[] = {
        {"a", .world_size = 4,
         RANKS({0, 2, 1, .aborted = true, .in_call = FUNCTION_Barrier},
               {1, 2, 1, .aborted = true, .in_call = FUNCTION_Recv})},
        {"b", .world_size = 4,
         RANKS({2, 1, 0, .aborted = true},
               {3, 2, 1, .aborted = true, .in_call = FUNCTION_Barrier})},
    };
    for (size_t i = 0; i < 2; i++) {
        json_t *report = scene_report(parts, 2, (struct report_request){.node = i ? "a" : NULL});
        EXPECT_TEXT(report, "state", "aborted");
        EXPECT_ROWS(report, "findings", 1);
        EXPECT_NUMBER(report, "findings.0.ranks.0", 2);
        EXPECT_TEXT(report, "findings.0.nodes.0", "b");
        EXPECT_TEXT(report, "summary.verdict",
                    "The run aborted: rank 2 on b ended first without MPI_Finalize, outside MPI, "
                    "after 1.00 s; the other ranks were in MPI_Barrier (2) and in MPI_Recv (1).");
        json_decref(report);
    }
}

Test(findings, deaths_too_close_to_order_are_not_told_as_fact)
{
    const struct scene_part parts[] = {
        {"a", RANKS({0, 1, 0, .aborted = true, .in_call = FUNCTION_Recv},
                    {1, 1.002, 0, .aborted = true})},
        {"a", RANKS({0, 1, 0, .aborted = true}, {1, 1.002, 0, .aborted = true})},
        {"a", RANKS({0, 1, 0, .aborted = true},
                    {1, 1.002, 0, .aborted = true, .in_call = FUNCTION_Abort})},
    };
    const char *words[] = {"rank 1 on a probably ended first", "2 ranks that ended together",
                           "rank 1 on a called MPI_Abort"};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        json_t *report = scene_report(&parts[i], 1, (struct report_request){0});
        EXPECT_WORDS(report, "summary.verdict", words[i]);
        json_decref(report);
    }
}

Test(findings, start_up_counts_only_when_long_and_a_large_share)
{
    const struct {
        double startup_s, wall_s;
        size_t findings;
    } cases[] = {{2, 1, 0}, {30, 3600, 0}, {30, 60, 1}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct scene_part parts[] = {
            {"a", RANKS({0, cases[i].wall_s, 0, .startup_s = cases[i].startup_s})}};
        json_t *report = REPORT(parts);
        EXPECT_ROWS(report, "findings", cases[i].findings);
        EXPECT_WORDS(report, "summary.verdict",
                     cases[i].findings ? "Start-up costs 30.0 s (33%" : "Compute sets the pace");
        json_decref(report);
    }
}

Test(findings, the_longest_names_leave_a_whole_sentence)
{
    char name[2003] = "";
    for (char *end = name; end < name + 2000;)
        end = stpcpy(end, "é%");
    const struct scene_part parts[] = {
        {name, RANKS({0, 10, 0, .name = name}, {1, 2, 8, .name = name}, {2, 3, 7})}};
    json_t *report = REPORT(parts);
    EXPECT_WORDS(report, "summary.verdict", "the rest wait for it.");
    EXPECT_TEXT(report, "summary.slowest_node", name);
    json_decref(report);
}
