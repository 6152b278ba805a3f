#include "aggregatord/analysis/figures/part_totals.h"
#include "aggregatord/analysis/model/part.h"
#include "tests/unit/analysis/scene.h"

#include <math.h>

enum { SEEDS = 200, MOST_NODES = 4, MOST_PARTS = 2 * MOST_NODES, MOST_RANKS = 5 };

static const char *const routes[] = {"on_node_bytes", "off_node_bytes", "unrouted_bytes"};

struct random_run {
    struct scene_part parts[MOST_PARTS];
    size_t count;
};

static uint32_t below(unsigned *seed, uint32_t limit)
{
    return (uint32_t)rand_r(seed) % limit;
}

static struct scene_rank random_rank(unsigned *seed, uint32_t rank, double wall_s, bool running)
{
    static const char *const names[] = {"ocean", "air", "io"};
    static const uint32_t functions[] = {FUNCTION_Send, FUNCTION_Allreduce, 4001};
    const double window_s = running || below(seed, 3) ? wall_s : wall_s * below(seed, 8) / 8;
    const double mpi_s = window_s * below(seed, 17) / 16;
    return (struct scene_rank){
        .rank = rank,
        .compute_s = window_s - mpi_s,
        .mpi_s = mpi_s,
        .running = running,
        .aborted = below(seed, 30) == 0,
        .function = functions[below(seed, 3)],
        .other_thread_calls = below(seed, 7),
        .sent_bytes = below(seed, 100000000),
        .has_peer = below(seed, 2),
        .peer = (int32_t)below(seed, MOST_NODES * MOST_RANKS + 1) - 1,
        .name = names[below(seed, 3)],
    };
}

/* What an agent had seen of the part when it died half way. */
static struct scene_part first_half(struct scene_part part)
{
    part.id += MOST_PARTS;
    part.silent = true;
    part.steps /= 2;
    part.ports[0].covered_s /= 2;
    for (size_t r = 0; r < part.rank_count; r++) {
        part.ranks[r].running = true;
        part.ranks[r].compute_s /= 2;
        part.ranks[r].mpi_s /= 2;
        part.ranks[r].sent_bytes /= 2;
    }
    return part;
}

static struct random_run random_run(unsigned seed)
{
    static const char *const nodes[MOST_NODES] = {"c", "a", "d", "b"};
    struct random_run run = {0};
    for (uint32_t n = 0, count = 1 + below(&seed, MOST_NODES); n < count; n++) {
        const double wall_s = 4 + below(&seed, 8);
        const bool running = below(&seed, 4) == 0;
        struct scene_part part = {
            nodes[n],
            .id = n + 1,
            .world_size = MOST_NODES * MOST_RANKS,
            .silent = below(&seed, 2),
            .detail_share = running ? 0.5 : 0,
            .steps = 2 * (size_t)below(&seed, 12),
            .rank_count = 1 + below(&seed, MOST_RANKS),
            .ports = {{"p", below(&seed, 10), wall_s, below(&seed, 1000000000), 0, 1000000000, 5}},
        };
        for (uint32_t r = 0; r < part.rank_count; r++)
            part.ranks[r] = random_rank(&seed, r * MOST_NODES + n, wall_s, running);
        if (below(&seed, 3) == 0) {
            run.parts[run.count++] = first_half(part);
            part.first_step = part.steps / 2;
            part.ports[0].covered_s /= 2;
        }
        run.parts[run.count++] = part;
    }
    return run;
}

static json_t *report_of(const struct random_run *run, const char *program)
{
    return scene_report(run->parts, run->count, (struct report_request){"all", .program = program});
}

Test(properties, the_order_of_parts_does_not_matter)
{
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        struct random_run run = random_run(seed);
        json_t *first = report_of(&run, NULL);
        unsigned shuffle = seed;
        for (uint32_t i = 1; i < run.count; i++) {
            const uint32_t other = below(&shuffle, i);
            const struct scene_part part = run.parts[i];
            run.parts[i] = run.parts[other];
            run.parts[other] = part;
        }
        json_t *second = report_of(&run, NULL);
        cr_expect(json_equal(first, second), "seed %u", seed);
        json_decref(first);
        json_decref(second);
    }
}

static double sum_of(json_t *report, const char *table, const char *key, bool per_rank)
{
    double sum = 0;
    for (size_t i = 0; i < json_array_size(at(report, table)); i++) {
        json_t *row = json_array_get(at(report, table), i);
        sum += json_number_value(at(row, key)) * (per_rank ? number_at(row, "ranks") : 1);
    }
    return sum;
}

Test(properties, nodes_and_programs_add_up_to_the_run)
{
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        const struct random_run run = random_run(seed);
        json_t *report = report_of(&run, NULL);
        const double ranks = number_at(report, "coverage.ranks_seen");
        const char *tables[] = {"nodes", "programs", "ranks"};
        for (size_t t = 0; t < COUNT_OF(tables); t++) {
            EXPECT_NUMBER(report, "summary.sent_bytes",
                          sum_of(report, tables[t], "sent_bytes", false));
            EXPECT_NUMBER(report, "summary.mpi_s",
                          sum_of(report, tables[t], "mpi_s", t < 2) / ranks);
        }
        double routed = 0;
        for (size_t i = 0; i < COUNT_OF(routes); i++) {
            const double bytes = number_at(at(report, "summary"), routes[i]);
            cr_expect_eq(sum_of(report, "nodes", routes[i], false), bytes);
            cr_expect_eq(sum_of(report, "programs", routes[i], false), bytes);
            routed += bytes;
        }
        EXPECT_NUMBER(report, "summary.sent_bytes", routed);
        cr_expect_eq(sum_of(report, "program_peers", "bytes", false),
                     sum_of(report, "peers", "bytes", false));
        if (number_at(report, "summary.mpi_s") > 0)
            cr_expect_float_eq(sum_of(report, "functions", "mpi_time_pct", false), 100, 1e-6);
        cr_expect_leq(sum_of(report, "findings", "cost_s", false),
                      number_at(report, "summary.wall_s") + 1e-9, "seed %u", seed);
        json_decref(report);
    }
}

Test(properties, a_ranks_split_adds_up_and_all_wait_has_a_cause)
{
    static const char *const parts[] = {"wait_s", "transfer_s", "file_s", "unclassified_s"};
    double all_wait_s = 0;
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        const struct random_run run = random_run(seed);
        json_t *report = report_of(&run, NULL);
        const bool is_split = json_is_null(at(report, "summary.wait_reason"));
        for (size_t r = 0; is_split && r < json_array_size(at(report, "ranks")); r++) {
            json_t *rank = json_array_get(at(report, "ranks"), r);
            double sum_s = 0;
            for (size_t i = 0; i < COUNT_OF(parts); i++)
                sum_s += number_at(rank, parts[i]);
            EXPECT_NUMBER(rank, "mpi_s", sum_s);
        }
        const double wait_s = sum_of(report, "ranks", "wait_s", false);
        cr_expect_float_eq(sum_of(report, "ranks", "caused_wait_s", false), wait_s, 1e-4, "seed %u",
                           seed);
        all_wait_s += wait_s;
        json_decref(report);
    }
    cr_assert_gt(all_wait_s, 0);
}

static void expect_in_range(const char *key, json_t *value, unsigned seed)
{
    const bool is_fraction =
        strstr(key, "load_balance") || strstr(key, "efficiency") || strstr(key, "utilization");
    const double most = strstr(key, "_pct") ? 100 : is_fraction ? 1 : INFINITY;
    const char *text = json_string_value(value);
    if (json_number_value(value) < 0 || json_number_value(value) > most ||
        (text && (strstr(text, "nan") || strstr(text, "inf%"))))
        cr_expect_fail("seed %u: %s is %s", seed, key, json_dumps(value, JSON_ENCODE_ANY));
    for (size_t i = 0; i < json_array_size(value); i++)
        expect_in_range(key, json_array_get(value, i), seed);
    json_t *inner;
    json_object_foreach(value, key, inner)
        expect_in_range(key, inner, seed);
}

Test(properties, figures_stay_in_range_and_only_an_efficient_run_is_healthy)
{
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        const struct random_run run = random_run(seed);
        json_t *report = report_of(&run, NULL);
        expect_in_range("", report, seed);
        if (strstr(text_at(report, "summary.verdict"), "healthy"))
            cr_expect_geq(number_at(report, "summary.communication_efficiency"), 0.9, "seed %u",
                          seed);
        json_decref(report);
    }
}

static struct random_run only_program(struct random_run run, const char *name)
{
    size_t parts = 0;
    for (size_t p = 0; p < run.count; p++) {
        struct scene_part part = run.parts[p];
        part.rank_count = 0;
        for (size_t r = 0; r < run.parts[p].rank_count; r++)
            if (strcmp(part.ranks[r].name, name) == 0)
                part.ranks[part.rank_count++] = part.ranks[r];
        if (part.rank_count > 0)
            run.parts[parts++] = part;
    }
    run.count = parts;
    return run;
}

/* Where bytes went depends on the receivers, which a run of fewer ranks does not have. */
static void drop_routes(json_t *report)
{
    for (size_t p = 0; p < json_array_size(at(report, "programs")); p++)
        for (size_t i = 0; i < COUNT_OF(routes); i++)
            json_object_del(json_array_get(at(report, "programs"), p), routes[i]);
}

/* Its intervals are cut from the whole run's length, as the summary's are. */
static void drop_balance_over_time(json_t *report)
{
    for (size_t p = 0; p < json_array_size(at(report, "programs")); p++)
        json_object_del(json_array_get(at(report, "programs"), p), "load_balance_over_time");
}

Test(properties, a_filter_agrees_with_a_run_of_only_those_ranks)
{
    const char *paths[] = {"ranks",
                           "programs",
                           "functions",
                           "peers",
                           "summary.elapsed_s",
                           "summary.load_balance",
                           "summary.parallel_efficiency",
                           "summary.slowest_node",
                           "summary.sent_bytes_per_s"};
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        struct random_run run = random_run(seed);
        for (size_t p = 0; p < run.count; p++)
            run.parts[p].unsampled = true; /* a wait depends on the ranks that are left out */
        const char *name = run.parts[0].ranks[0].name;
        const struct random_run alone = only_program(run, name);
        json_t *filtered = report_of(&run, name);
        json_t *expected = report_of(&alone, NULL);
        drop_routes(filtered);
        drop_routes(expected);
        drop_balance_over_time(filtered);
        drop_balance_over_time(expected);
        for (size_t i = 0; i < COUNT_OF(paths); i++)
            cr_expect(json_equal(at(filtered, paths[i]), at(expected, paths[i])), "seed %u: %s",
                      seed, paths[i]);
        json_decref(filtered);
        json_decref(expected);
    }
}

static bool totals_all(const struct run *run, struct part_totals *totals)
{
    for (size_t p = 0; p < run->part_count; p++) {
        if (!part_totals_of(part_newest(&run->parts[p]), &totals[p]))
            return false;
        if (run->parts[p].silent && totals[p].state == RUN_RUNNING)
            totals[p].state = RUN_LOST;
    }
    return true;
}

static bool agree(double a, double b)
{
    return (isnan(a) && isnan(b)) || fabs(a - b) < 1e-9;
}

Test(properties, the_totals_of_a_runs_parts_give_its_figures)
{
    size_t compared = 0;
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        const struct random_run scene = random_run(seed);
        struct run *run = scene_run(scene.parts, scene.count);
        struct error err;
        struct figures *figures = figures_create(run, NULL, &err);
        struct part_totals totals[MOST_PARTS];
        if (figures->node_count == scene.count && totals_all(run, totals)) {
            const struct listing quick = listing_of_totals(totals, scene.count);
            const struct listing full = listing_of_figures(figures);
            cr_expect(quick.state == full.state && quick.ranks_seen == full.ranks_seen &&
                          quick.nodes == full.nodes && agree(quick.wall_s, full.wall_s) &&
                          agree(quick.rank_seconds, full.rank_seconds) &&
                          agree(quick.mpi_pct, full.mpi_pct) &&
                          agree(quick.load_balance, full.load_balance),
                      "seed %u", seed);
            compared++;
        }
        figures_destroy(figures);
        run_destroy(run);
    }
    cr_assert_gt(compared, SEEDS / 10);
}
