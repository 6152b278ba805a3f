#include "tests/unit/analysis/scene.h"

static const struct scene_part two_nodes[] = {
    {"n1", .world_size = 3, RANKS({0, 1, 1}, {1, 2, 0, .name = "air"})},
    {"n2", .world_size = 3, RANKS({2, 1, 1})},
};

Test(report, a_view_adds_only_its_keys)
{
    json_t *report = scene_report(two_nodes, 2, (struct report_request){0});
    EXPECT_ROWS(report, "programs", 2);
    EXPECT_NULL(report, "label");
    cr_expect(!json_object_get(report, "ranks") && !json_object_get(report, "nodes"));
    json_decref(report);

    report = scene_report(two_nodes, 2, (struct report_request){" Ranks\r\n", .node = " N1 "});
    EXPECT_ROWS(report, "ranks", 2);
    EXPECT_NUMBER(report, "coverage.ranks_seen", 3);
    EXPECT_NUMBER(report, "coverage.ranks_selected", 2);
    cr_expect_null(json_object_get(report, "summary"));
    json_decref(report);

    report = scene_report(two_nodes, 2, (struct report_request){.view = "summary, Nodes"});
    EXPECT_ROWS(report, "nodes", 2);
    cr_expect(json_object_get(report, "summary") && !json_object_get(report, "ranks"));
    json_decref(report);

    cr_expect(report_needs_timeline(&(struct report_request){0}));
    cr_expect(!report_needs_timeline(&(struct report_request){.view = "ranks,hang"}));
    cr_expect(!report_needs_timeline(&(struct report_request){.view = "ranks"}));
}

Test(report, a_bad_parameter_is_told_from_an_empty_match)
{
    const struct {
        struct report_request request;
        enum report_status status;
        const char *words;
    } cases[] = {
        {{.view = "rank"}, REPORT_BAD_PARAMETER, "choose summary, functions"},
        {{.view = "\x1b[2J\xff"}, REPORT_BAD_PARAMETER, "'\\x1B[2J"},
        {{.view = "ranks,node"}, REPORT_BAD_PARAMETER, "no view 'node'"},
        {{.ranks = "3-1"}, REPORT_BAD_PARAMETER, "0-15,35"},
        {{.node = " "}, REPORT_BAD_PARAMETER, "empty"},
        {{.ranks = "7"}, REPORT_NO_MATCH, "from rank 0 to 2"},
        {{.node = "n3"}, REPORT_NO_MATCH, "n1 and n2"},
        {{.program = "sea"}, REPORT_NO_MATCH, "app and air"},
        {{.node = "n2", .program = "air"}, REPORT_NO_MATCH, "together"},
    };
    struct run *run = scene_run(two_nodes, 2);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err;
        json_t *report;
        cr_assert_eq(report_build(run, &cases[i].request, &report, &err), cases[i].status);
        cr_expect_null(report);
        cr_expect(strstr(err.text, cases[i].words), "%s", err.text);
        cr_expect_eq(report_check(&cases[i].request, &err) == 0,
                     cases[i].status == REPORT_NO_MATCH);
    }
    run_destroy(run);
}

Test(report, a_run_without_records_fails)
{
    struct run *run = scene_run(NULL, 0);
    struct error err;
    json_t *report;
    cr_expect_eq(report_build(run, &(struct report_request){0}, &report, &err), REPORT_FAILED);
    run_destroy(run);
}

Test(report, a_very_large_run_has_its_straggler_found_and_its_peers_bounded)
{
    enum { NODES = 1600, WORLD = NODES * SCENE_RANKS, STRAGGLER = 77777 };
    struct run *run = scene_run(NULL, 0);
    for (uint32_t n = 0; n < NODES; n++) {
        char node[16];
        snprintf(node, sizeof node, "n%u", n);
        struct scene_part part = {node, .world_size = WORLD, .steps = 4, .rank_count = SCENE_RANKS};
        for (uint32_t r = 0, rank = n * SCENE_RANKS; r < SCENE_RANKS; r++, rank++) {
            const double compute_s = rank == STRAGGLER ? 4 : 1;
            part.ranks[r] = (struct scene_rank){
                rank, compute_s, 4 - compute_s, .sent_bytes = rank, .has_peer = true, .peer = -1};
        }
        scene_add(run, &part);
    }
    struct error err;
    json_t *report;
    cr_assert_eq(report_build(run, &(struct report_request){0}, &report, &err), REPORT_DONE);
    EXPECT_WORDS(report, "summary.verdict", "rank 77777 on n1215");
    json_decref(report);
    cr_assert_eq(report_build(run, &(struct report_request){.view = "peers"}, &report, &err),
                 REPORT_DONE);
    EXPECT_NUMBER(report, "peers.0.from", WORLD - 1);
    EXPECT_NULL(report, "peers.0.to");
    EXPECT_NUMBER(report, "peers_left_out", WORLD - 100000);
    EXPECT_NUMBER(report, "peers_rest.bytes", (WORLD - 100000.0) * (WORLD - 100001) / 2);
    json_decref(report);
    run_destroy(run);
}
