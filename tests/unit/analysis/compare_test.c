#include "aggregatord/analysis/compare/compare.h"

#include <criterion/criterion.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Times are of the mean rank, counts of each rank. MPI time is all in `function`. */
struct sketch {
    double wall_s, compute_s, balance, balance_over_time, start_s;
    int ranks, collectives, messages, bytes;
    const char *state, *cap, *interconnect, *program, *function;
};

static json_t *known(double value)
{
    return value > 0 ? json_real(value) : json_null();
}

static json_t *report_of(struct sketch run)
{
    const int ranks = run.ranks ? run.ranks : 4;
    const int calls = ranks * (run.collectives + run.messages);
    // clang-format off
    json_t *report = json_pack(
        "{ss s{si si si ss? sf} s{sf sf sf so so si si si ss?} s[{ss si}] s[{ss si sf}]}",
        "state", run.state ? run.state : "finished",
        "coverage", "world_size", ranks, "ranks_seen", ranks, "nodes", 2, "cap", run.cap,
            "window_start_s", run.start_s,
        "summary", "wall_s", run.wall_s, "compute_s", run.compute_s,
            "mpi_s", run.wall_s - run.compute_s, "load_balance", known(run.balance),
            "load_balance_over_time", known(run.balance_over_time), "calls", calls,
            "collective_calls", ranks * run.collectives, "sent_bytes", ranks * run.bytes,
            "interconnect", run.interconnect,
        "programs", "program", run.program ? run.program : "ocean", "ranks", ranks,
        "functions", "name", run.function ? run.function : "MPI_Send", "calls", calls,
            "mpi_time_pct", 100.0);
    // clang-format on
    cr_assert_not_null(report);
    return report;
}

static json_t *kept;

static void forget(void)
{
    json_decref(kept);
    kept = NULL;
}

TestSuite(compare, .fini = forget);

/* Takes the reports. Returns B's change, which lasts until the next call. */
static const json_t *compare_reports(json_t *a, json_t *b)
{
    struct error err;
    json_t *reports = json_pack("[oo]", a, b);
    forget();
    kept = compare_build(reports, &err);
    json_decref(reports);
    cr_assert_not_null(kept, "%s", err.text);
    return json_array_get(json_object_get(kept, "changes"), 0);
}

static const json_t *compare(struct sketch a, struct sketch b)
{
    return compare_reports(report_of(a), report_of(b));
}

static double number(const json_t *row, const char *key)
{
    const json_t *value = json_object_get(row, key);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

static const char *text(const json_t *row, const char *key)
{
    const char *value = json_string_value(json_object_get(row, key));
    return value ? value : "null";
}

static void expect_near(double value, double wanted)
{
    cr_assert(fabs(value - wanted) <= 1e-9 * (1 + fabs(wanted)), "%g, not %g", value, wanted);
}

static void expect_split(const json_t *change, double communication_s, double imbalance_s,
                         double compute_s, const char *cause)
{
    expect_near(number(change, "communication_s"), communication_s);
    expect_near(number(change, "imbalance_s"), imbalance_s);
    expect_near(number(change, "compute_s"), compute_s);
    cr_assert_str_eq(text(change, "cause"), cause);
}

static void expect_json(const json_t *value, const char *part)
{
    char *dump = json_dumps(value, JSON_COMPACT);
    cr_assert(strstr(dump, part), "no %s in %s", part, dump);
    free(dump);
}

static const struct sketch fast_hour = {3600,
                                        2900,
                                        1,
                                        .cap = "time",
                                        .collectives = 2900,
                                        .bytes = 29000,
                                        .interconnect = "infiniband"};
static const struct sketch slow_hour = {
    3600, 1000, 1, .cap = "time", .collectives = 1000, .bytes = 10000, .interconnect = "ethernet"};

Test(compare, a_slower_network_is_communication)
{
    const json_t *change = compare((struct sketch){100, 80, 1, .interconnect = "infiniband"},
                                   (struct sketch){300, 84, 1, .interconnect = "ethernet"});
    expect_split(change, 196, 0, 4, "communication");
    cr_assert_str_eq(
        text(change, "verdict"),
        "side B on ethernet took 3.0 times as long as side A on infiniband; communication, "
        "mostly in MPI_Send, accounts for 98% of the difference.");
}

static json_t *named(const char *job, int run, const char *label, struct sketch sketch)
{
    json_t *report = report_of(sketch);
    json_object_update_new(report,
                           json_pack("{ss si ss?}", "job", job, "run", run, "label", label));
    return report;
}

Test(compare, a_side_goes_by_the_first_name_that_is_its_alone)
{
    const struct sketch quick = {1, 1, 1, .interconnect = "infiniband"};
    const struct sketch slow = {3, 3, 1, .interconnect = "infiniband"};
    const char *const essay = "a label that is too long to be the subject of a sentence";
    const struct {
        const char *jobs[2], *labels[2];
        int second_run;
        const char *verdict;
    } cases[] = {
        {{"7", "8"}, {"old", "new"}, 1, "\"new took 3.0 times as long as old;"},
        {{"7", "8"}, {"old", essay}, 1, "\"job 8 took 3.0 times as long as old;"},
        {{"7", "sea"}, {"same", "same"}, 1, "\"sea took 3.0 times as long as job 7;"},
        {{"7", "7"}, {NULL, NULL}, 2, "\"run 7:2 took 3.0 times as long as run 7:1;"},
        {{"7", "7"}, {NULL, NULL}, 1, "\"side B took 3.0 times as long as side A;"},
        {{"a", "b"}, {NULL, "a"}, 1, "\"b took 3.0 times as long as a:1;"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        expect_json(
            compare_reports(named(cases[i].jobs[0], 1, cases[i].labels[0], quick),
                            named(cases[i].jobs[1], cases[i].second_run, cases[i].labels[1], slow)),
            cases[i].verdict);
    expect_json(
        compare_reports(named("7", 1, NULL, fast_hour), named("8", 1, "ethernet", slow_hour)),
        "job 7 on infiniband did 2.9 times the work of ethernet in");
}

Test(compare, waiting_for_a_straggler_is_imbalance_though_it_is_mpi_time)
{
    /* Ranks compute 1, 1, 1, 1 s, and then 1, 1, 1, 3 s. */
    const json_t *change =
        compare((struct sketch){1, 1, .balance = 1}, (struct sketch){3, 1.5, .balance = 0.5});
    expect_split(change, 0, 1.5, 0.5, "imbalance");
    expect_json(change, "imbalance accounts for 75% of the difference, and compute for 25%.");
}

Test(compare, a_moving_straggler_is_imbalance)
{
    expect_split(compare((struct sketch){10, 10, 1, .balance_over_time = 1},
                         (struct sketch){20, 10, 1, .balance_over_time = 0.5}),
                 0, 10, 0, "imbalance");
}

Test(compare, faster_cores_are_compute_even_in_an_unbalanced_job)
{
    const json_t *change =
        compare((struct sketch){81, 20, .balance = 0.25}, (struct sketch){41, 10, .balance = 0.25});
    expect_split(change, 0, 0, -40, "compute");
    cr_assert_str_eq(
        text(change, "verdict"),
        "side B ran 1.98 times as fast as side A; compute accounts for all of the difference.");
}

Test(compare, small_differences_mean_nothing)
{
    const json_t *change =
        compare((struct sketch){100, 80, .balance = 1}, (struct sketch){104, 80, .balance = 1});
    expect_json(change, "\"significant\":false,\"cause\":null");
    expect_json(change, "(4.0%), which is too little to mean anything.");
    expect_json(compare((struct sketch){0.01, 0.01, .balance = 1},
                        (struct sketch){0.04, 0.01, .balance = 1}),
                "\"significant\":false");
    /* One step in 12 is what the end of a window can decide. */
    expect_json(compare((struct sketch){60, 50, 1, .cap = "time", .collectives = 13},
                        (struct sketch){60, 46, 1, .cap = "time", .collectives = 12}),
                "\"significant\":false");
}

Test(compare, capped_runs_go_by_work)
{
    const json_t *change = compare(fast_hour, slow_hour);
    /* A's 2,900 steps would take B 2.9 hours, with the same 2,900 s of compute. */
    expect_split(change, 1.9 * 3600, 0, 0, "communication");
    cr_assert_str_eq(
        text(change, "verdict"),
        "side A on infiniband did 2.9 times the work of side B on ethernet in the same hour; "
        "communication, mostly in MPI_Send, accounts for all of the difference in "
        "time per collective.");
    const json_t *send = json_array_get(json_object_get(kept, "functions"), 0);
    expect_near(json_number_value(json_array_get(json_object_get(send, "values"), 1)), 2600 * 2.9);
}

Test(compare, payload_serves_where_collectives_are_few)
{
    const json_t *change =
        compare((struct sketch){100, 50, 1, .collectives = 2, .messages = 400, .bytes = 4000},
                (struct sketch){50, 12.5, 1, .start_s = 5, .collectives = 2, .messages = 100,
                                .bytes = 1000});
    cr_assert_str_eq(text(change, "basis"), "payload");
    expect_split(change, 100, 0, 0, "communication");
    expect_json(change, "side A did 2.0 times as much work a second as side B");
    expect_json(kept, "The runs differ in coverage");
}

Test(compare, a_running_jobs_old_table_is_brought_up_to_date)
{
    json_t *running = report_of((struct sketch){50, 40, 1, .state = "running", .collectives = 500});
    json_object_set_new(json_object_get(running, "summary"), "collective_calls", json_integer(800));
    json_object_set_new(json_array_get(json_object_get(running, "functions"), 0), "calls",
                        json_integer(800));
    const json_t *change =
        compare_reports(report_of((struct sketch){100, 80, 1, .collectives = 1000}), running);
    expect_near(number(change, "time_ratio"), 1);
    expect_json(kept, "B is still running.");
}

Test(compare, nodes_that_reached_the_cap_early_do_not_pass_for_slow)
{
    /* At A's pace, but half of the ranks were collected for only 50 s. */
    json_t *uneven =
        report_of((struct sketch){100, 60, 1, .cap = "bytes", .collectives = 750, .bytes = 7500});
    json_object_update_new(json_object_get(uneven, "summary"),
                           json_pack("{sf sf}", "mpi_s", 15.0, "sent_bytes_per_s", 400.0));
    const struct sketch even = {100, 80, 1, .cap = "bytes", .collectives = 1000, .bytes = 10000};
    expect_split(compare_reports(report_of(even), uneven), 0, 0, 0, "null");
}

Test(compare, what_happens_after_the_cap_leaves_the_sentence_alone)
{
    struct sketch run = slow_hour;
    run.state = "running";
    expect_json(compare(fast_hour, run), "per collective.");
    run.cap = NULL;
    expect_json(compare(fast_hour, run), "per collective so far.");
    run.state = "aborted";
    expect_json(compare(fast_hour, run), "waiting for a dead rank");
}

Test(compare, work_that_cannot_be_compared_is_not_guessed)
{
    const struct {
        struct sketch run;
        const char *reason;
    } cases[] = {
        {{3600, 1000, 1, .cap = "time", .collectives = 1000, .ranks = 8}, "sizes differ"},
        {{3600, 1000, 1, .cap = "time", .collectives = 1000, .program = "air"}, "programs differ"},
        {{3600, 1000, 1, .cap = "time", .collectives = 1450, .bytes = 29000},
         "B has 0.50 times the collectives but 1.00 times the payload"},
        {{3600, 1000, 1, .cap = "time", .collectives = 3, .bytes = 30}, "too few"},
        {{3600, 1000, 1, .state = "lost", .collectives = 1000}, "went silent"},
        {{0, .state = "running"}, "no measured time"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const json_t *change = compare(fast_hour, cases[i].run);
        expect_json(change, "\"basis\":null,\"work_ratio\":null,\"time_ratio\":null");
        expect_json(change,
                    "side A on infiniband and side B on an unknown network cannot be compared");
        expect_json(change, cases[i].reason);
    }
}

Test(compare, whole_runs_that_differ_in_size_or_work_say_so)
{
    const struct sketch base = {100, 80, 1, .collectives = 100};
    expect_json(compare(base, (struct sketch){60, 40, 1, .ranks = 8}),
                "side B on 8 ranks ran 1.67 times as fast as side A on 4 ranks, an efficiency of "
                "83% if both solved the same problem;");
    expect_json(kept, "A has 4 ranks on 2 nodes; side B has 8 ranks on 2 nodes.");
    expect_json(compare(base, (struct sketch){200, 80, 1, .collectives = 100, .bytes = 9}),
                "all of the difference, but the runs differ in bytes sent.");
    expect_json(compare(base, (struct sketch){200, 160, 1, .collectives = 200}),
                "but the runs differ in collective calls.");
    expect_json(kept, "may not have done the same work");
    expect_json(compare(base, (struct sketch){200, 80, .balance = 0}), "the cause cannot be told");
}

Test(compare, tables_line_up_by_name_and_absent_is_not_zero)
{
    json_t *a = report_of((struct sketch){10, 9, 1, .function = "MPI_Recv"});
    json_t *b = report_of((struct sketch){20, 9, .balance = 1});
    const char *extra = "{s[{ss si}{ss si}] s{ss ss}}";
    json_object_update_new(a, json_pack(extra, "nodes", "node", "n1", "sent_bytes_per_s", 10,
                                        "node", "n2", "sent_bytes_per_s", 30, "network_settings",
                                        "UCX_TLS", "rc", "FI_PROVIDER", "tcp"));
    json_object_update_new(b, json_pack(extra, "nodes", "node", "n3", "sent_bytes_per_s", 5, "node",
                                        "n2", "sent_bytes_per_s", 15, "network_settings",
                                        "FI_PROVIDER", "tcp", "UCX_NET_DEVICES", "eth0"));
    compare_reports(a, b);
    expect_json(kept,
                "\"n1\",\"detail\":null,\"figure\":\"sent_bytes_per_s\",\"values\":[10,null]");
    expect_json(kept, "[30,15],\"differences\":[0.0,-15.0],\"ratios\":[1.0,0.5]");
    expect_json(json_object_get(kept, "node_spread"), "[20.0,10.0]");
    expect_json(json_array_get(json_object_get(kept, "functions"), 0), "[0.0,11.0]");
    expect_json(kept, "\"settings\":[{\"name\":\"UCX_TLS\",\"values\":[\"rc\",null]},"
                      "{\"name\":\"UCX_NET_DEVICES\",\"values\":[null,\"eth0\"]}]");
}

Test(compare, a_report_that_lost_its_detail_still_compares)
{
    json_t *old = report_of(slow_hour);
    json_object_del(old, "functions");
    json_object_del(old, "programs");
    expect_json(compare_reports(report_of(fast_hour), old),
                "in the same hour; communication accounts for all");
    expect_json(json_object_get(kept, "functions"), "[700.0,null]");
    expect_json(compare_reports(report_of(fast_hour), json_object()), "cannot be compared");
}

static double between(unsigned *seed, double least, double most)
{
    return least + (most - least) * rand_r(seed) / RAND_MAX;
}

static struct sketch random_run(unsigned *seed)
{
    const double wall_s = exp(between(seed, -4, 8)), balance = between(seed, 0.1, 1);
    const int steps = (int)between(seed, 1, 300);
    return (struct sketch){
        .wall_s = wall_s,
        .compute_s = wall_s * balance * between(seed, 0.1, 1),
        .balance = balance,
        .collectives = rand_r(seed) % 4 ? steps : 0,
        .messages = 2 * steps,
        .bytes = (int)(steps * between(seed, 900, 1200)),
        .cap = rand_r(seed) % 2 ? "time" : NULL,
    };
}

Test(compare, swapping_sides_inverts_and_a_run_equals_itself)
{
    int explained = 0;
    for (unsigned trial = 0, seed = 1; trial < 300; trial++) {
        const struct sketch a = random_run(&seed), b = random_run(&seed);
        const json_t *same = compare(a, a);
        cr_assert(!json_is_true(json_object_get(same, "significant")));
        if (!isnan(number(same, "time_ratio")))
            expect_split(same, 0, 0, 0, "null");

        json_t *forth = json_deep_copy(compare(a, b));
        const json_t *back = compare(b, a);
        cr_assert_str_eq(text(forth, "basis"), text(back, "basis"));
        cr_assert_str_eq(text(forth, "cause"), text(back, "cause"));
        const double work = number(forth, "work_ratio");
        if (!isnan(work)) {
            explained++;
            expect_near(number(forth, "time_ratio") * number(back, "time_ratio"), 1);
            expect_near(number(forth, "communication_s") + number(forth, "imbalance_s") +
                            number(forth, "compute_s"),
                        b.wall_s / work - a.wall_s);
            expect_near(number(back, "imbalance_s"), -number(forth, "imbalance_s") * work);
        }
        json_decref(forth);
    }
    cr_assert_gt(explained, 150);
}

static json_t *with_core_wait(struct sketch run, double core_wait_s)
{
    json_t *report = report_of(run);
    json_object_update_new(json_object_get(report, "summary"),
                           json_pack("{sf sf si ss}", "slowest_core_wait_s", core_wait_s,
                                     "slowest_cpu_s", run.wall_s - core_wait_s, "slowest_rank", 1,
                                     "slowest_node", "n1"));
    return report;
}

Test(compare, a_core_that_was_taken_away_is_not_compute)
{
    /* The ranks work for 0.5 and 2 s, and the second then loses its core for 0.5 s. */
    const struct sketch alone = {.wall_s = 2, .compute_s = 1.25, .balance = 0.625, .ranks = 2};
    const struct sketch shared = {.wall_s = 2.5, .compute_s = 1.5, .balance = 0.6, .ranks = 2};
    const json_t *change = compare_reports(with_core_wait(alone, 0), with_core_wait(shared, 0.5));
    cr_expect_float_eq(number(change, "shared_core_s"), 0.5, 1e-9);
    cr_expect_float_eq(number(change, "compute_s"), 0, 1e-9);
    cr_expect_str_eq(
        json_string_value(json_object_get(change, "verdict")),
        "side B took 1.25 times as long as side A; waiting for a core accounts for all of the "
        "difference (in side B, something else ran on the core of rank 1 on n1 for 500 ms).");
    change = compare_reports(with_core_wait(shared, 0.5), with_core_wait(alone, 0));
    cr_expect_float_eq(number(change, "shared_core_s"), -0.5, 1e-9);
    change = compare_reports(with_core_wait(alone, 0), with_core_wait(shared, 0));
    cr_expect_str_eq(json_string_value(json_object_get(change, "cause")), "compute");
}

Test(compare, spinning_longer_on_a_core_as_crowded_is_not_its_fault)
{
    const struct sketch quick = {.wall_s = 2, .compute_s = 1, .balance = 1, .ranks = 2};
    const struct sketch slow = {.wall_s = 8, .compute_s = 1, .balance = 1, .ranks = 2};
    const json_t *change = compare_reports(with_core_wait(quick, 1), with_core_wait(slow, 4));
    cr_expect_float_eq(number(change, "shared_core_s"), 0, 1e-9);
    cr_expect_str_eq(json_string_value(json_object_get(change, "cause")), "communication");
}
