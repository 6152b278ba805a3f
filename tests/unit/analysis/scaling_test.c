#include "aggregatord/analysis/compare/compare.h"

#include <criterion/criterion.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

/* Rank 0 computes `alone_s`, every rank computes `each_s`, and all spend `transfer_s` in MPI. */
static json_t *run_of(uint32_t ranks, double alone_s, double each_s, double transfer_s)
{
    const double most_s = alone_s + each_s, mean_s = alone_s / ranks + each_s;
    const double wall_s = most_s + transfer_s;
    // clang-format off
    json_t *report = json_pack(
        "{so ss s{sI sI} s{sf sf sf sf sf sI} s[{ss sI}] s[{ss sf}]}",
        "job", json_sprintf("n%u", ranks), "state", "finished",
        "coverage", "world_size", (json_int_t)ranks, "ranks_seen", (json_int_t)ranks,
        "summary", "wall_s", wall_s, "compute_s", mean_s, "mpi_s", wall_s - mean_s,
            "load_balance", mean_s / most_s, "communication_efficiency", most_s / wall_s,
            "collective_calls", 100 * (json_int_t)ranks,
        "programs", "program", "ocean", "ranks", (json_int_t)ranks,
        "functions", "name", "MPI_Allreduce", "mpi_time_pct", 100.0);
    // clang-format on
    cr_assert_not_null(report);
    return report;
}

/* A tenth of 100 s is serial. */
static json_t *amdahl(uint32_t ranks)
{
    return run_of(ranks, 10, 90.0 / ranks, 0);
}

static json_t *with(json_t *report, const char *members)
{
    json_t *changes = json_loads(members, 0, NULL);
    cr_assert_eq(json_object_update_recursive(report, changes), 0, "%s", members);
    json_decref(changes);
    return report;
}

static json_t *kept;

static void forget(void)
{
    json_decref(kept);
    kept = NULL;
}

TestSuite(scaling, .fini = forget);

static void compare_all(json_t *reports)
{
    struct error err;
    forget();
    kept = compare_build(reports, &err);
    json_decref(reports);
    cr_assert_not_null(kept, "%s", err.text);
}

static const json_t *row(const char *table, size_t index)
{
    return json_array_get(json_object_get(kept, table), index);
}

/* Takes the reports. Returns the larger run's scaling, which lasts until the next call. */
static const json_t *compare(json_t *a, json_t *b)
{
    compare_all(json_pack("[oo]", a, b));
    return row("scaling", 1);
}

/* NaN stands for null. */
static void expect_number(const json_t *object, const char *key, double wanted)
{
    const json_t *value = json_object_get(object, key);
    cr_assert(isnan(wanted)
                  ? json_is_null(value)
                  : json_is_number(value) && fabs(json_number_value(value) - wanted) < 1e-9,
              "%s is %g, not %g", key, json_number_value(value), wanted);
}

static void expect_text(const json_t *object, const char *key, const char *part)
{
    const char *text = json_string_value(json_object_get(object, key));
    cr_assert(text && strstr(text, part), "no '%s' in '%s'", part, text ? text : "null");
}

static void expect_verdict(const char *part)
{
    expect_text(row("changes", 0), "verdict", part);
}

static void expect_factors(const json_t *scaling, double balance, double communication,
                           double computation)
{
    const json_t *factors = json_object_get(scaling, "factors");
    expect_number(factors, "load_balance", balance);
    expect_number(factors, "communication_efficiency", communication);
    expect_number(factors, "computation_scalability", computation);
}

Test(scaling, speedups_follow_amdahls_law_in_any_order)
{
    compare_all(json_pack("[oooo]", amdahl(9), amdahl(1), amdahl(90), amdahl(3)));
    const double ranks[] = {1, 3, 9, 90}, speedups[] = {1, 2.5, 5, 100.0 / 11};
    for (size_t i = 0; i < sizeof ranks / sizeof *ranks; i++) {
        expect_number(row("scaling", i), "ranks", ranks[i]);
        expect_number(row("scaling", i), "speedup", speedups[i]);
        expect_number(row("scaling", i), "efficiency", speedups[i] / ranks[i]);
        expect_factors(row("scaling", i), speedups[i] / ranks[i], 1, 1);
    }
    expect_verdict("n9 on 9 ranks ran 5.0 times as fast as n1 on 1 rank, an efficiency of 56% if "
                   "both solved the same problem; what limits the scaling is imbalance.");
}

Test(scaling, serial_work_that_every_rank_repeats_is_computation)
{
    const json_t *scaling = compare(run_of(1, 0, 100, 0), run_of(9, 0, 20, 0));
    expect_factors(scaling, 1, 1, 100.0 / 180);
    expect_text(scaling, "limit", "compute");
    expect_verdict("what limits the scaling is extra compute.");
}

Test(scaling, communication_limits_though_compute_changed_most)
{
    const json_t *scaling = compare(run_of(2, 0, 48, 2), run_of(8, 0, 12, 8));
    expect_number(scaling, "efficiency", 0.625);
    expect_factors(scaling, 1, 0.6 / 0.96, 1);
    expect_verdict("what limits the scaling is communication, mostly in MPI_Allreduce.");
    expect_text(row("scaling_functions", 0), "function", "MPI_Allreduce");
    expect_number(row("scaling_functions", 0), "lost_s", 7.5);
}

Test(scaling, the_factors_multiply_to_the_efficiency)
{
    /* The ranks compute 80 s in all and then 100; the slowest, 44 and 20. */
    const json_t *scaling = compare(run_of(2, 8, 36, 6), run_of(10, 100.0 / 9, 80.0 / 9, 5));
    expect_number(scaling, "efficiency", 0.4);
    expect_factors(scaling, 0.55, 0.8 / 0.88, 0.8);
    expect_verdict("imbalance (60% of the loss), and then communication (25%).");
}

Test(scaling, a_straggler_that_moves_is_not_communication)
{
    compare(with(run_of(1, 0, 40, 0), "{\"summary\": {\"load_balance_over_time\": 1}}"),
            with(run_of(4, 0, 10, 10), "{\"summary\": {\"load_balance_over_time\": 0.5}}"));
    expect_verdict("is imbalance that moves between ranks.");
}

Test(scaling, nothing_limits_a_run_that_scales)
{
    expect_number(compare(run_of(1, 0, 100, 0), run_of(4, 0, 25, 0.5)), "limit", NAN);
    expect_verdict("500 ms from perfect scaling, too little to mean anything.");
    expect_number(compare(run_of(1, 0, 100, 0), run_of(4, 0, 20, 0)), "limit", NAN);
    expect_verdict("125% if both solved the same problem; that is better than in proportion");
    cr_assert_null(compare(amdahl(4), amdahl(4)));
}

Test(scaling, signs_of_another_problem_are_in_the_verdict)
{
    compare(run_of(1, 0, 90, 0), run_of(4, 0, 90, 10));
    expect_verdict("If instead the problem grew with the ranks, the efficiency is 90%.");
    compare(amdahl(1), with(amdahl(4), "{\"summary\": {\"collective_calls\": 800}}"));
    expect_verdict("a rank's collective calls went from 100 to 200.");
}

Test(scaling, more_ranks_than_cores_is_not_the_programs_fault)
{
    const char *const alone = "{\"summary\": {\"slowest_core_wait_s\": 0, \"slowest_cpu_s\": 50}}";
    const char *const halved =
        "{\"summary\": {\"slowest_core_wait_s\": 25, \"slowest_cpu_s\": 25}}";
    expect_text(compare(with(run_of(2, 0, 50, 0), alone), with(run_of(4, 0, 30, 20), halved)),
                "limit", "shared_core");
    compare(with(run_of(2, 0, 50, 0), halved), run_of(4, 0, 12.5, 0));
    expect_verdict("A rank of n2 waited for a core for 50% of the time, which distorts");
}

Test(scaling, what_cannot_be_known_is_null_with_a_reason)
{
    const char *const cases[][2] = {
        {"{\"coverage\": {\"cap\": \"time\"}}", "n4 was capped"},
        {"{\"state\": \"running\"}", "n4 is still running"},
        {"{\"state\": \"aborted\"}", "n4 did not finish"},
        {"{\"coverage\": {\"window_start_s\": 5}}", "only a part of its time"},
        {"{\"coverage\": {\"ranks_seen\": 2}}", "only some of its ranks"},
        {"{\"summary\": {\"wall_s\": null}}", "no measured time"},
        {"{\"programs\": [{\"program\": \"air\", \"ranks\": 4}]}", "different programs"},
        {"{\"summary\": {\"openmp_threads\": 2}}", "8 OpenMP threads in n1 and 2 in n4"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const json_t *scaling = compare(with(amdahl(1), "{\"summary\": {\"openmp_threads\": 8}}"),
                                        with(amdahl(4), cases[i][0]));
        expect_number(scaling, "speedup", NAN);
        expect_number(scaling, "efficiency", NAN);
        expect_factors(scaling, NAN, NAN, NAN);
        expect_text(scaling, "reason", cases[i][1]);
        expect_verdict("cannot be");
        cr_assert_null(row("scaling_functions", 0));
    }
    const json_t *scaling =
        compare(amdahl(1), with(amdahl(3), "{\"summary\": {\"load_balance\": null}}"));
    expect_number(scaling, "speedup", 2.5);
    expect_factors(scaling, NAN, NAN, NAN);
    expect_text(scaling, "reason", "the load balance of n3 is unknown");
    expect_verdict("the cause cannot be told");
}

Test(scaling, the_base_is_the_smallest_run_that_is_whole)
{
    compare_all(json_pack("[ooo]", with(amdahl(1), "{\"state\": \"lost\"}"), amdahl(3), amdahl(9)));
    expect_number(row("scaling", 0), "wall_s", NAN);
    expect_text(row("scaling", 2), "base", "B");
    expect_number(row("scaling", 2), "efficiency", 2.0 / 3);
}

static json_t *hotspot(const char *name, uint32_t ranks, double first_s, double others_s)
{
    return json_pack("{ss ss sI sf so}", "function", name, "kind", "code", "ranks",
                     (json_int_t)ranks, "main_s", first_s + (ranks - 1) * others_s,
                     "slowest_extra_s", ranks > 1 ? json_real(first_s - others_s) : json_null());
}

static json_t *sampled_amdahl(uint32_t ranks, double period_s)
{
    json_t *report = amdahl(ranks);
    json_object_update_new(report, json_pack("{s[oo] s[{sf}]}", "hotspots",
                                             hotspot("solve", ranks, 90.0 / ranks, 90.0 / ranks),
                                             hotspot("read_mesh", ranks, 10, 0), "hotspot_ranks",
                                             "period_s", period_s));
    return report;
}

Test(scaling, the_function_that_one_rank_runs_alone_is_found)
{
    compare(sampled_amdahl(1, 0.01), sampled_amdahl(10, 0.01));
    expect_verdict("what limits the scaling is imbalance, mostly in read_mesh.");
    cr_assert_eq(json_array_size(json_object_get(kept, "scaling_functions")), 2);
    for (size_t i = 0; i < 2; i++) /* it, and the others' wait for it */
        expect_number(row("scaling_functions", i), "lost_s", 9);

    compare(sampled_amdahl(1, 5), sampled_amdahl(10, 5)); /* two samples prove nothing */
    cr_assert_null(row("scaling_functions", 1));
    compare(amdahl(1), sampled_amdahl(10, 0.01));
    cr_assert_null(row("scaling_functions", 1));
}

/* With 40 s in MPI on 1 rank, and on 4 ranks too, so that 2.5% is a second. */
static json_t *with_paths(uint32_t ranks, const char *paths)
{
    json_t *report = run_of(ranks, 0, 60.0 / ranks, 40);
    json_t *members = json_pack("{sI so}", "breakdown_ranks", (json_int_t)ranks, "paths",
                                json_loads(paths, 0, NULL));
    cr_assert_eq(json_object_update_new(report, members), 0, "%s", paths);
    return report;
}

#define PATH(function, names, pct, samples)                                    \
    "{\"function\":" function ",\"path\":\"" names "\",\"mpi_time_pct\":" #pct \
    ",\"samples\":" #samples "}"
#define SEND(names, pct, samples) PATH("\"MPI_Send\"", names, pct, samples)

static void expect_path(size_t index, const char *names, double base_s, double lost_s)
{
    expect_text(row("scaling_paths", index), "path", names);
    expect_number(row("scaling_paths", index), "base_s", base_s);
    expect_number(row("scaling_paths", index), "lost_s", lost_s);
}

Test(scaling, paths_are_paired_by_their_names)
{
    // clang-format off
    compare(with_paths(1, "[" SEND("scales", 80, 800) "," SEND("same", 10, 100) ","
                              SEND("old name", 10, 100) "]"),
            with_paths(4, "[" SEND("scales", 20, 800) "," SEND("same", 25, 900) ","
                              SEND("same", 25, 900) "," SEND("new name", 20, 800) ","
                              SEND("by chance", 10, 1) "," PATH("null", "compute", 90, 900) "]"));
    // clang-format on
    expect_path(0, "same", 4, 19);
    expect_path(1, "new name", 4, 7);
    cr_assert_null(row("scaling_paths", 2));
}

Test(scaling, a_run_without_the_paths_of_all_ranks_lists_none)
{
    const char *paths = "[" SEND("halo", 100, 1000) "]";
    compare(with_paths(1, "[]"), with_paths(4, paths));
    expect_path(0, "halo", 0, 40);
    compare(run_of(1, 0, 60, 40), with_paths(4, paths));
    cr_assert_null(row("scaling_paths", 0));
    compare(with_paths(1, "[]"), with(with_paths(4, paths), "{\"breakdown_ranks\":3}"));
    cr_assert_null(row("scaling_paths", 0));
}
