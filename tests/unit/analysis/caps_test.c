#include "tests/unit/analysis/scene.h"

enum {
    TIME = WIRE__CAP__CAP_TIME,
    BYTES = WIRE__CAP__CAP_BYTES,
    ETHERNET = WIRE__PORT_KIND__PORT_ETHERNET,
};

Test(caps, every_rate_is_of_the_window)
{
    for (int running = 0; running < 2; running++) {
        const struct scene_rank rank = {
            0, 9, 1, running, .sent_bytes = 1000, .skipped_s = 5, .after_s = 45, .cap = TIME};
        struct scene_part parts[] = {{"a", .steps = 20, .max_time_s = 10, .start_after_s = 5,
                                      RANKS(rank, rank), .ports = {{"eth0", ETHERNET, 10, 3000}}}};
        parts->ranks[1].rank = 1;
        json_t *report = REPORT(parts);
        EXPECT_TEXT(report, "state", running ? "running" : "finished");
        EXPECT_TEXT(report, "coverage.cap", "time");
        EXPECT_NUMBER(report, "coverage.window_start_s", 5);
        EXPECT_NUMBER(report, "coverage.covered_s", 10);
        EXPECT_NULL(report, "coverage.max_bytes");
        EXPECT_NUMBER(report, "summary.elapsed_s", 60);
        EXPECT_NUMBER(report, "summary.sent_bytes_per_s", 200);
        EXPECT_NUMBER(report, "summary.load_balance_over_time", 1);
        EXPECT_WORDS(report, "summary.verdict", "Until the cap, the run is healthy");
        EXPECT_ROWS(report, "notes", 1);
        cr_expect(
            has_note(report, "10.0 s, from 5.00 s after MPI_Init, until the cap on time (10.0 s)"));
        EXPECT_NUMBER(report, "timeline.0.start_s", 5);
        EXPECT_NUMBER(report, "timeline.39.end_s", 15);
        for (size_t i = 0; i < json_array_size(at(report, "timeline")); i++) {
            json_t *interval = json_array_get(at(report, "timeline"), i);
            EXPECT_NUMBER(interval, "sent_bytes_per_s", 200);
            EXPECT_NUMBER(interval, "wire_tx_bytes_per_s", 300);
        }
        json_decref(report);
    }
}

Test(caps, a_window_that_never_opened_has_no_figures)
{
    const struct scene_part parts[] = {
        {"a", .steps = 4, .start_after_s = 600, RANKS({0, .skipped_s = 8})}};
    json_t *report = REPORT(parts);
    const char *paths[] = {"summary.wall_s",
                           "summary.mpi_s",
                           "summary.sent_bytes",
                           "summary.calls",
                           "summary.sent_bytes_per_s",
                           "ranks.0.compute_s",
                           "nodes.0.sent_bytes",
                           "coverage.window_start_s",
                           "coverage.cap"};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        cr_expect(json_is_null(at(report, paths[i])), "%s", paths[i]);
    EXPECT_NUMBER(report, "summary.elapsed_s", 8);
    EXPECT_ROWS(report, "timeline", 0);
    EXPECT_WORDS(report, "summary.verdict", "Nothing was collected");
    cr_expect(has_note(report, "ended before --start-after (10m 00s)"));
    json_decref(report);
}

Test(caps, windows_of_unequal_length_are_no_imbalance)
{
    for (uint32_t early_s = 2; early_s < 10; early_s++) {
        struct scene_part parts[2];
        for (uint32_t n = 0; n < 2; n++) {
            const uint64_t window_s = n ? early_s : 10;
            const struct scene_rank rank = {2 * n,
                                            0.9 * (double)window_s,
                                            0.1 * (double)window_s,
                                            .sent_bytes = 100 * window_s,
                                            .name = n ? "air" : "ocean",
                                            .after_s = 30 - (double)window_s,
                                            .cap = BYTES};
            parts[n] =
                (struct scene_part){n ? "b" : "a", .world_size = 4, .steps = 40, RANKS(rank, rank)};
            parts[n].ranks[1].rank++;
        }
        json_t *report = REPORT(parts);
        EXPECT_TEXT(report, "coverage.cap", "bytes");
        EXPECT_NUMBER(report, "summary.load_balance", 1);
        EXPECT_NUMBER(report, "summary.load_balance_over_time", 1);
        EXPECT_NUMBER(report, "summary.sent_bytes_per_s", 400);
        EXPECT_NUMBER(report, "nodes.1.sent_bytes_per_s", 200);
        EXPECT_NUMBER(report, "timeline.39.ranks", 2);
        EXPECT_ROWS(report, "findings", 1);
        EXPECT_TEXT(report, "findings.0.kind", "latency");
        EXPECT_NUMBER(report, "findings.0.cost_s", 1);
        json_decref(report);
    }
}

Test(caps, a_rank_that_is_yet_to_report_its_cap_is_scaled_only_to_the_window)
{
    const struct scene_part parts[] = {
        {"a", .world_size = 2, RANKS({0, 9, 1, true, .after_s = 4, .cap = TIME})},
        {"b", .world_size = 2, RANKS({1, 7.2, 0.8, true})},
    };
    json_t *report = REPORT(parts);
    EXPECT_NUMBER(report, "summary.load_balance", 1);
    json_decref(report);
}

Test(caps, a_death_after_the_cap_leaves_the_window_to_be_judged)
{
    const struct scene_part parts[] = {
        {"a", RANKS({0, 10, 0, .aborted = true, .after_s = 20, .cap = TIME},
                    {1, 2, 8, .aborted = true, .after_s = 50, .cap = TIME})}};
    json_t *report = REPORT(parts);
    EXPECT_TEXT(report, "state", "aborted");
    EXPECT_WORDS(report, "summary.verdict",
                 "ended first without MPI_Finalize after 30.0 s; until the cap, load imbalance "
                 "costs 4.00 s");
    json_decref(report);
}

Test(caps, an_agent_restart_before_the_cap_counts_both_lives_of_the_ports)
{
    const struct scene_part parts[] = {
        {"a", .id = 1, .silent = true, RANKS({0, 4, 0, true}),
         .ports = {{"eth0", ETHERNET, 4, 400}}},
        {"a", .id = 2, .silent = true, RANKS({0, 10, 0, true, .after_s = 2, .cap = TIME}),
         .ports = {{"eth0", ETHERNET, 5, 500}}},
        {"a", .id = 3, RANKS({0, 10, 0, .after_s = 3, .cap = TIME}), .ports = {{"eth0", ETHERNET}}},
    };
    json_t *report = REPORT(parts);
    EXPECT_NUMBER(report, "nodes.0.ports.0.tx_bytes", 900);
    json_decref(report);
}
