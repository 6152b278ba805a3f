#include "tests/unit/analysis/scene.h"

enum {
    ETHERNET = WIRE__PORT_KIND__PORT_ETHERNET,
    INFINIBAND = WIRE__PORT_KIND__PORT_INFINIBAND,
    MB = 1000000,
};

Test(network_traffic, an_agent_restart_counts_each_rank_and_byte_once)
{
    const struct scene_part parts[] = {
        {"a", .id = 2, .steps = 10, .first_step = 6, RANKS({0, 8, 2, .sent_bytes = 1000}),
         .ports = {{"eth0", ETHERNET, 4, 1200, 40, 8000, 500}}},
        {"a", .id = 1, .steps = 4, .silent = true,
         RANKS({0, 3.2, 0.8, .running = true, .sent_bytes = 400}),
         .ports = {{"eth0", ETHERNET, 4, 400, 40, 8000, 900}}},
    };
    json_t *report = REPORT(parts);
    EXPECT_TEXT(report, "state", "finished");
    EXPECT_ROWS(report, "ranks", 1);
    EXPECT_NUMBER(report, "summary.sent_bytes", 1000);
    EXPECT_NUMBER(report, "functions.0.time_s", 2);
    EXPECT_NUMBER(report, "nodes.0.ports.0.tx_bytes", 1600);
    EXPECT_NUMBER(report, "nodes.0.ports.0.tx_bytes_per_s", 200);
    EXPECT_NUMBER(report, "nodes.0.ports.0.peak_tx_bytes_per_s", 900);
    EXPECT_NUMBER(report, "nodes.0.ports.0.utilization", 0.2);
    cr_expect(has_note(report, "read for 8.00 s of 10.0 s"));

    EXPECT_NUMBER(report, "timeline.2.wire_tx_bytes_per_s", 100);
    EXPECT_NULL(report, "timeline.20.wire_tx_bytes_per_s");
    EXPECT_NUMBER(report, "timeline.20.sent_bytes_per_s", 100);
    EXPECT_NUMBER(report, "timeline.30.wire_tx_bytes_per_s", 300);
    json_decref(report);
}

Test(network_traffic, the_peak_of_several_nodes_is_unknown_without_a_timeline)
{
    const struct scene_part parts[] = {
        {"a", .id = 1, .world_size = 2, RANKS({0, 8, 2}),
         .ports = {{"eth0", ETHERNET, 10, 1000, 40, 8000, 900}}},
        {"b", .id = 2, .world_size = 2, RANKS({1, 8, 2}),
         .ports = {{"eth0", ETHERNET, 10, 1000, 40, 8000, 900}}},
    };
    json_t *report = REPORT(parts);
    EXPECT_NUMBER(report, "interconnects.0.tx_bytes_per_s", 200);
    EXPECT_NULL(report, "interconnects.0.peak_tx_bytes_per_s");
    json_decref(report);
}

Test(network_traffic, a_restarted_part_is_lined_up_by_the_rank_that_both_saw)
{
    /* Rank 1 left MPI_Init at 2 s. The second part counts from then, so it covers 5 to 8 s. */
    const struct scene_part parts[] = {
        {"a", .id = 1, .silent = true, RANKS({0, 4, 0}, {1, 3, 0, .running = true, .late_s = 2}),
         .ports = {{"eth0", ETHERNET, .covered_s = 5, .tx_bytes = 500}}},
        {"a", .id = 2, .world_size = 2, RANKS({1, 6, 0}),
         .ports = {{"eth0", ETHERNET, .covered_s = 3, .tx_bytes = 300}}},
    };
    json_t *report = REPORT(parts);
    EXPECT_TEXT(report, "state", "finished");
    EXPECT_NUMBER(report, "nodes.0.ports.0.tx_bytes", 800);
    json_decref(report);
}

Test(network_traffic, the_wire_is_unknown_before_a_late_agent_came)
{
    const struct scene_part parts[] = {
        {"a", .steps = 10, .first_step = 6, RANKS({0, 8, 2}),
         .ports = {{"eth0", ETHERNET, .covered_s = 4, .tx_bytes = 1200}}}};
    json_t *report = REPORT(parts);
    EXPECT_NULL(report, "timeline.2.wire_tx_bytes_per_s");
    EXPECT_NUMBER(report, "timeline.30.wire_tx_bytes_per_s", 300);
    json_decref(report);
}

Test(network_traffic, parts_side_by_side_saw_the_same_bytes)
{
    const struct scene_part parts[] = {
        {"a", .world_size = 2, .steps = 10, RANKS({0, 10, 0}),
         .ports = {{"eth0", ETHERNET, .covered_s = 10, .tx_bytes = 1000}}},
        {"a", .world_size = 2, .steps = 8, RANKS({1, 8, 0}),
         .ports = {{"eth0", ETHERNET, .covered_s = 8, .tx_bytes = 800}}},
    };
    json_t *report = REPORT(parts);
    EXPECT_ROWS(report, "nodes", 1);
    EXPECT_NUMBER(report, "nodes.0.ports.0.tx_bytes", 1000);
    EXPECT_NULL(report, "nodes.0.ports.0.utilization");
    EXPECT_NUMBER(report, "timeline.5.wire_tx_bytes_per_s", 100);
    EXPECT_NUMBER(report, "timeline.39.wire_tx_bytes_per_s", 100);
    json_decref(report);
}

Test(network_traffic, one_node_is_shared_memory_and_an_unread_port_is_unknown)
{
    const struct scene_part parts[] = {{"a", RANKS({0, 2, 0, .sent_bytes = 600}, {1, 2, 0}),
                                        .ports = {{"ib0", .kind = INFINIBAND}}}};
    json_t *report = REPORT(parts);
    EXPECT_TEXT(report, "summary.interconnect", "shared-memory");
    EXPECT_TEXT(report, "interconnects.0.kind", "shared-memory");
    EXPECT_NUMBER(report, "interconnects.0.tx_bytes_per_s", 300);
    EXPECT_NULL(report, "interconnects.1.tx_bytes");
    EXPECT_NULL(report, "nodes.0.ports.0.tx_bytes_per_s");
    json_decref(report);
}

/* Each of two nodes sends 100 MB to the other, and 500 MB to itself. */
static json_t *exchange(void)
{
    struct scene_part parts[2];
    for (uint32_t n = 0; n < 2; n++)
        parts[n] = (struct scene_part){
            n ? "b" : "a",
            .world_size = 4,
            .steps = 10,
            .settings = {"UCX_TLS=tcp,self"},
            RANKS({2 * n, 5, 5, .sent_bytes = 100ULL * MB, .has_peer = true, .peer = n ? 0 : 2,
                   .name = n ? "air" : "ocean", .function = FUNCTION_Send},
                  {2 * n + 1, 5, 5, .sent_bytes = 500ULL * MB, .has_peer = true, .peer = n ? 2 : 0,
                   .name = "io"}),
            .ports = {
                {"eth0", ETHERNET, 10, 104ULL * MB, 0, 800ULL * MB, 13ULL * MB, .xmit_wait = -1},
                {"ib0", INFINIBAND, .covered_s = 10}}};
    return REPORT(parts);
}

Test(network_traffic, traffic_is_summed_by_kind)
{
    json_t *report = exchange();
    EXPECT_TEXT(report, "interconnects.0.kind", "shared-memory");
    EXPECT_NUMBER(report, "interconnects.0.tx_bytes", 1000e6);
    EXPECT_TEXT(report, "interconnects.1.kind", "ethernet");
    EXPECT_NUMBER(report, "interconnects.1.tx_bytes", 208e6);
    EXPECT_NUMBER(report, "interconnects.1.tx_bytes_per_s", 20.8e6);
    EXPECT_NUMBER(report, "interconnects.1.utilization", 0.104);
    EXPECT_NUMBER(report, "peers.0.from", 1);
    EXPECT_NUMBER(report, "peers.2.to", 2);
    EXPECT_NUMBER(report, "peers_left_out", 0);
    json_decref(report);
}

Test(network_traffic, payload_is_split_by_route_node_and_program)
{
    json_t *report = exchange();
    EXPECT_NUMBER(report, "summary.on_node_bytes", 1000e6);
    EXPECT_NUMBER(report, "summary.off_node_bytes", 200e6);
    EXPECT_NUMBER(report, "summary.node_sent_bytes_per_s", 60e6);
    EXPECT_NUMBER(report, "summary.collective_calls", 20);
    EXPECT_TEXT(report, "functions.0.class", "point-to-point");
    EXPECT_NUMBER(report, "nodes.1.interconnects.0.tx_bytes_per_s", 50e6);
    EXPECT_NUMBER(report, "nodes.1.interconnects.1.link_bytes_per_s", 100e6);
    EXPECT_NULL(report, "nodes.1.interconnects.1.xmit_wait");
    EXPECT_ROWS(report, "program_peers", 4);
    EXPECT_TEXT(report, "program_peers.2.from", "ocean");
    EXPECT_TEXT(report, "program_peers.2.to", "air");
    EXPECT_NUMBER(report, "program_peers.2.bytes", 100e6);
    EXPECT_TEXT(report, "network_settings.UCX_TLS", "tcp,self");
    cr_expect_eq(json_array_size(at(report, "notes")), 1, "only the one on programs");
    json_decref(report);
}

Test(network_traffic, errors_congestion_and_company_get_notes)
{
    const struct scene_part parts[] = {
        {"a", .world_size = 2, .shared = true, RANKS({0, 1, 0}),
         .ports = {{"ib", INFINIBAND, 1, 4000ULL * MB, .errors = 2, .xmit_wait = 20LL * MB}}},
        {"b", .world_size = 2, RANKS({1, 1, 0}),
         .ports = {{"ib", INFINIBAND, 1, 40ULL * MB, .errors = 5, .xmit_wait = 10LL * MB}}},
    };
    json_t *report = REPORT(parts);
    EXPECT_NUMBER(report, "interconnects.0.errors", 7);
    cr_expect(has_note(report, "ib on b, the worst of 2 ports, counted 5 errors"));
    cr_expect(has_note(report, "ib on b often waited"));
    cr_expect(has_note(report, "Another run shared a,"));
    cr_expect(json_is_true(at(report, "nodes.0.shared")) &&
              json_is_false(at(report, "nodes.1.shared")));
    json_decref(report);
}
