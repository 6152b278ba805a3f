#include "aggregatord/analysis/projection/projection.h"

#include "aggregatord/analysis/projection/assumptions.h"
#include "tests/unit/analysis/scene.h"

/* NULL for a refusal. */
static json_t *ask(const struct scene_part *parts, size_t count, struct what_if_request request,
                   struct error *err)
{
    struct what_if what_if;
    cr_assert_eq(what_if_parse(&what_if, &request, err), 0, "%s", err->text);
    struct run *run = scene_run(parts, count);
    json_t *document;
    const enum report_status status = projection_build(run, &what_if, &document, err);
    cr_assert_eq(status, document ? REPORT_DONE : REPORT_NO_MATCH);
    run_destroy(run);
    return document;
}

static void expect_wall(const struct scene_part *parts, size_t count, double wall_s,
                        const char *assumed, struct what_if_request request)
{
    struct error err;
    json_t *document = ask(parts, count, request, &err);
    cr_assert_not_null(document, "%s", err.text);
    cr_expect_float_eq(number_at(document, "projected_wall_s"), wall_s, 1e-4, "%g, not %g",
                       number_at(document, "projected_wall_s"), wall_s);
    char *assumptions = json_dumps(at(document, "assumptions"), 0);
    cr_expect(strstr(assumptions, assumed), "%s", assumptions);
    free(assumptions);
    json_decref(document);
}

static void expect_refusal(const struct scene_part *parts, size_t count, const char *words,
                           struct what_if_request request)
{
    struct error err;
    cr_assert_null(ask(parts, count, request, &err));
    cr_expect(strstr(err.text, words), "%s", err.text);
}

#define EXPECT_WALL(parts, wall_s, assumed, ...) \
    expect_wall(parts, COUNT_OF(parts), wall_s, assumed, (struct what_if_request){__VA_ARGS__})
#define EXPECT_REFUSAL(parts, words, ...) \
    expect_refusal(parts, COUNT_OF(parts), words, (struct what_if_request){__VA_ARGS__})

Test(projection, each_change_and_their_combinations_with_and_without_a_timeline)
{
    for (size_t steps = 0; steps <= 20; steps += 20) {
        const struct scene_part parts[] = {
            {"a", .steps = steps, RANKS({0, 2, 8}, {1, 2, 8}, {2, 4, 6}, {3, 8, 2})}};
        EXPECT_WALL(parts, 6, steps ? "never changed" : "too little of a", .balanced = true);
        EXPECT_WALL(parts, 8, "All time in MPI", .ignores_mpi = true);
        EXPECT_WALL(parts, 4, "every rank is 4 times", .speedup = " 4X ");
        EXPECT_WALL(parts, 18, "0.5 times", .speedup = "0.5");
        EXPECT_WALL(parts, 2, "", .balanced = true, .ignores_mpi = true, .speedup = "2");
        EXPECT_WALL(parts, 6, "on rank 3 is", .speedup = "100", .ranks = "3");
        EXPECT_WALL(parts, 10, "on ranks 0-2 is", .speedup = "100", .ranks = "0-2");
        EXPECT_WALL(parts, 8, "over ranks 2,3", .balanced = true, .ranks = "2,3");
        EXPECT_WALL(parts, 4, "time of ranks 1-2", .ignores_mpi = true, .ranks = "1-2");
    }
}

Test(projection, ranks_that_meet_only_at_the_end_are_compared_by_their_totals)
{
    const double early[] = {1, 1, 0, 0, 0, 0}, always[] = {1, 1, 1, 1, 1, 1};
    const struct scene_part parts[] = {
        {"a", .steps = 6,
         RANKS({0, 2, 4, .busy_shares = early}, {1, 6, 0, .busy_shares = always})}};
    EXPECT_WALL(parts, 2, "never changed", .speedup = "3", .ranks = "1");
}

static const double first_half[] = {1, 1, 0.2, 0.2}, second_half[] = {0.2, 0.2, 1, 1};

Test(projection, a_straggler_that_moves_is_followed)
{
    const struct scene_part parts[] = {
        {"a", .steps = 4,
         RANKS({0, 6, 4, .busy_shares = first_half}, {1, 6, 4, .busy_shares = second_half})}};
    EXPECT_WALL(parts, 6, "each of 2 phases", .balanced = true);
    EXPECT_WALL(parts, 5, "", .speedup = "2");
    EXPECT_WALL(parts, 7.5, "", .speedup = "2", .ranks = "0");
    EXPECT_WALL(parts, 6, "", .speedup = "50", .ranks = "0");
}

Test(projection, one_that_only_the_slices_show_is_a_quick_wait)
{
    const struct scene_part parts[] = {
        {"a", .steps = 4, .steps_a_point = 4,
         RANKS({0, 6, 4, .busy_shares = first_half}, {1, 6, 4, .busy_shares = second_half})}};
    EXPECT_WALL(parts, 6, "waits 4.00 s", .balanced = true);
    EXPECT_WALL(parts, 5, "its turn", .speedup = "2");
    EXPECT_WALL(parts, 7.5, "its turn", .speedup = "2", .ranks = "0");
    EXPECT_WALL(parts, 6, "its turn", .speedup = "50", .ranks = "0");
}

Test(projection, a_part_of_each_rank_and_the_rest_have_their_own_speedups)
{
    const struct scene_part parts[] = {{"a", .steps = 10, RANKS({0, 8, 2}, {1, 6, 4}, {2, 1, 9})}};
    EXPECT_WALL(parts, 7, "samples", .parts = "0:0.5:4,1:0.5:4,2:0:1");
    EXPECT_WALL(parts, 8, "On ranks 0,2,", .parts = "0:0.5:4,1:0.5:4,2:0:1", .ranks = "0,2");
    EXPECT_WALL(parts, 5, "All other", .parts = "0:0.5:4,1:0.5:4,2:0:1", .speedup = "2");
    EXPECT_REFUSAL(parts, "rank 1 was not sampled", .parts = "0:0.5:4,2:0:1");
}

Test(projection, functions_add_up_to_one_part_and_never_to_more_than_all)
{
    struct faster_part part = {0};
    faster_part_add(&part, 0, 10, 7);
    faster_part_add(&part, 4, 10, 2);
    faster_part_add(&part, 4, 10, 4);
    cr_expect_float_eq(part.share, 0.8, 1e-12);
    cr_expect_float_eq(part.times, 8.0 / 3, 1e-12);
    faster_part_add(&part, 3, 10, 2);
    cr_expect_eq(part.share, 1);
    cr_expect_float_eq(part.times, 10.0 / 4, 1e-12);
}

Test(projection, work_stays_in_its_program)
{
    const struct scene_part parts[] = {
        {"a", .steps = 10, RANKS({0, 9, 1}, {1, 5, 5}, {2, 1, 9, .name = "io"})}};
    EXPECT_WALL(parts, 8, "within each program", .balanced = true);
    const struct scene_part in_turn[] = {
        {"a", .steps = 4,
         RANKS({0, 6, 4, .busy_shares = first_half},
               {1, 6, 4, .busy_shares = second_half, .name = "io"})}};
    EXPECT_WALL(in_turn, 10, "", .balanced = true);
}

Test(projection, a_window_is_not_extrapolated)
{
    const struct scene_part capped[] = {
        {"a", .steps = 20,
         RANKS({0, 8, 2, .after_s = 10, .cap = WIRE__CAP__CAP_TIME},
               {1, 4, 6, .after_s = 10, .cap = WIRE__CAP__CAP_TIME})}};
    EXPECT_WALL(capped, 8, "of the 10.0 s collected.", .balanced = true);
    const struct scene_part running[] = {
        {"a", .world_size = 2, .steps = 10, RANKS({0, 4, 6, .running = true})},
        {"b", .world_size = 2, .steps = 8, RANKS({1, 6.4, 1.6, .running = true})}};
    EXPECT_WALL(running, 8, "collected so far", .balanced = true);
}

Test(projection, a_long_wait_for_a_core_is_among_the_assumptions)
{
    const struct scene_part parts[] = {{"a", RANKS({0, 8, 2}, {1, 4, 6})}};
    struct error err;
    struct run *run = scene_run(parts, COUNT_OF(parts));
    struct figures *figures = figures_create(run, NULL, &err);
    cr_assert_not_null(figures, "%s", err.text);
    const struct projection projection = {.figures = figures, .what_if = &(struct what_if){0}};
    const double waits_s[] = {NAN, 0.9, 6};
    for (size_t i = 0; i < COUNT_OF(waits_s); i++) {
        figures->ranks[0].counters.core_wait_s = waits_s[i];
        json_t *list = assumptions_of(&projection);
        char *text = json_dumps(list, 0);
        cr_expect_eq(strstr(text, " for a core") != NULL, waits_s[i] == 6, "%s", text);
        free(text);
        json_decref(list);
    }
    figures_destroy(figures);
    run_destroy(run);
}

Test(projection, refuses_what_it_would_have_to_guess)
{
    const struct scene_part partial[] = {{"a", .world_size = 4, RANKS({0, 4, 6}, {1, 2, 8})}};
    EXPECT_REFUSAL(partial, "2 of its 4 ranks", .balanced = true);
    EXPECT_REFUSAL(partial, "2 of its 4 ranks", .speedup = "2", .ranks = "0");
    EXPECT_REFUSAL(partial, "not collected", .ignores_mpi = true, .ranks = "1-2");
    EXPECT_WALL(partial, 2, "that were collected", .ignores_mpi = true, .speedup = "2");

    const struct scene_part threaded[] = {{"a", RANKS({0, 4, 6, .other_thread_calls = 9})}};
    EXPECT_REFUSAL(threaded, "other threads", .ignores_mpi = true);
    const struct scene_part bereft[] = {
        {"a", RANKS({0, 2, 0, .aborted = true}, {1, 2, 8, .aborted = true})}};
    EXPECT_REFUSAL(bereft, "8.00 s", .balanced = true);
    const struct scene_part lost[] = {
        {"a", .world_size = 3, RANKS({0, 4, 6}, {1, 4, 6})},
        {"b", .world_size = 3, .silent = true, RANKS({2, 1, 1, .running = true})}};
    EXPECT_REFUSAL(lost, "rank 2 was heard of", .ignores_mpi = true);
    const struct scene_part skipped[] = {{"a", RANKS({0, .skipped_s = 5})}};
    EXPECT_REFUSAL(skipped, "none of the run's time", .speedup = "2");
}

Test(projection, calls_a_standstill_what_the_verdict_does)
{
    struct scene_part parts[] = {
        {"a", RANKS({0, 1, 29, .running = true, .in_call = FUNCTION_Alltoall, .in_call_s = 29},
                    {1, 1, 29, .running = true, .in_call = FUNCTION_Alltoall, .in_call_s = 29})}};
    EXPECT_REFUSAL(parts, "29.0 s either in one long transfer or hung", .balanced = true);
    parts->ranks[0].in_call = FUNCTION_Recv;
    EXPECT_REFUSAL(parts, "29.0 s in a hang", .balanced = true);
}

Test(projection, refuses_what_is_no_speedup)
{
    const char *const typed[] = {"0", "-2", "nan", "inf", "0x10", "2y",
                                 "x", " ",  "1e7", "2;3", "1,5"};
    struct what_if what_if;
    struct error err;
    for (size_t i = 0; i < COUNT_OF(typed); i++) {
        const struct what_if_request request = {.speedup = typed[i]};
        cr_expect(what_if_parse(&what_if, &request, &err) != 0 && strstr(err.text, "speed-up"),
                  "%s", typed[i]);
    }
}
