#include "tests/unit/analysis/scene.h"

/* Ranks of a run that is `age` old, and have been where they are for `time`. */
#define IN(number, call, time, age, ...)                                                          \
    {                                                                                             \
        number, (age) - (time), time, .running = true, .in_call = FUNCTION_##call,                \
                                      .function = FUNCTION_##call, .in_call_s = time, __VA_ARGS__ \
    }
#define OUTSIDE(number, time, age)                           \
    {                                                        \
        number, age, 0, .running = true, .in_call_s = (time) \
    }
#define FROM(source) .awaited = WIRE__AWAITED__AWAITED_SOURCE, .peer = source
#define TO(destination) .awaited = WIRE__AWAITED__AWAITED_DESTINATION, .peer = destination

#define ONE_NODE(...) REPORT(((struct scene_part[]){{"n1", RANKS(__VA_ARGS__)}}))
#define TWO_NODES(first, second)                                                              \
    REPORT(((struct scene_part[]){{"n1", .world_size = 2, .rank_count = 1, .ranks = {first}}, \
                                  {"n2", .world_size = 2, .rank_count = 1, .ranks = {second}}}))

static void expect_none(json_t *report)
{
    EXPECT_NULL(report, "hang");
    json_decref(report);
}

static void expect_hang(json_t *report, const char *cause, const char *odd, const char *words)
{
    EXPECT_TEXT(report, "hang.cause", cause);
    if (odd)
        EXPECT_TEXT(report, "hang.odd_ranks", odd);
    else
        EXPECT_NULL(report, "hang.odd_ranks");
    EXPECT_TEXT(report, "findings.0.kind", "hang");
    EXPECT_WORDS(report, "summary.verdict", words);
    cr_expect_eq(json_is_true(at(report, "hang.may_be_transfer")),
                 strstr(text_at(report, "summary.verdict"), "one long transfer") != NULL);
    json_decref(report);
}

Test(hang, the_rank_outside_is_the_odd_one_once_it_has_made_no_call_for_long)
{
    expect_hang(ONE_NODE(IN(0, Barrier, 8, 10), OUTSIDE(1, 9, 10), IN(2, Barrier, 7, 10)),
                "outside", "1",
                "for 7.00 s: rank 1 on n1 is outside MPI, while 2 ranks are in MPI_Barrier");
    expect_none(ONE_NODE(IN(0, Barrier, 8, 10), OUTSIDE(1, 1, 10), IN(2, Barrier, 7, 10)));
}

Test(hang, slow_runs_are_not_hung)
{
    /* A master and its workers; the last to end a long phase; a pause that is short for the run. */
    expect_none(ONE_NODE(IN(0, Recv, 90, 100), OUTSIDE(1, 90, 100), OUTSIDE(2, 90, 100)));
    expect_none(ONE_NODE(IN(0, Barrier, 20, 100), OUTSIDE(1, 90, 100)));
    expect_none(ONE_NODE(IN(0, Barrier, 60, 3600), OUTSIDE(1, 60, 3600)));
    expect_none(ONE_NODE(IN(0, File_write_all, 90, 100), IN(1, File_write_all, 90, 100)));
    expect_none(ONE_NODE(IN(0, Finalize, 90, 100), OUTSIDE(1, 90, 100)));
}

Test(hang, a_wait_like_the_earlier_ones_is_usual)
{
    struct scene_part parts[] = {{"n1", RANKS(IN(0, Barrier, 8, 38), OUTSIDE(1, 8, 38))}};
    parts->ranks->compute_s = 0;
    parts->ranks->mpi_s = 38;
    parts->ranks->calls = 3;
    expect_none(REPORT(parts));
    parts->ranks->calls = 3000;
    expect_hang(REPORT(parts), "outside", "1", "looks hung");
}

Test(hang, a_cycle_is_found_behind_its_victims_while_others_move)
{
    expect_hang(ONE_NODE(IN(0, Recv, 9, 10, FROM(2)), IN(1, Ssend, 9, 10, TO(3)),
                         IN(2, Recv, 9, 10, FROM(1)), IN(3, Ssend, 9, 10, TO(1)),
                         OUTSIDE(4, 0, 10)),
                "cycle", "1,3", "rank 1 waits for rank 3, which waits for rank 1");
}

Test(hang, what_may_be_a_transfer_between_nodes_gets_more_time)
{
    expect_none(TWO_NODES(IN(0, Send, 9, 10, TO(1)), IN(1, Recv, 9, 10, FROM(0))));
    expect_none(TWO_NODES(IN(0, Wait, 9, 10, FROM(1)), IN(1, Wait, 9, 10, FROM(0))));
    expect_none(TWO_NODES(IN(0, Alltoall, 9, 10), IN(1, Alltoall, 9, 10)));
    expect_hang(TWO_NODES(IN(0, Recv, 9, 10, FROM(1)), IN(1, Recv, 9, 10, FROM(0))), "cycle", "0-1",
                "deadlock");
    expect_hang(TWO_NODES(IN(0, Send, 30, 40, TO(1)), IN(1, Recv, 30, 40, FROM(0))), "together",
                NULL, "rank 0 on n1 is in MPI_Send and rank 1 in MPI_Recv");
}

static json_t *two_lag(struct scene_rank first, struct scene_rank ahead, struct scene_rank last)
{
    struct scene_part parts[] = {{"n1", .world_size = 4, RANKS(first, ahead)},
                                 {"n2", .world_size = 4, RANKS(ahead, last)}};
    parts[1].ranks[0].rank = 2;
    return REPORT(parts);
}
#define RANK(...) ((struct scene_rank)__VA_ARGS__)

Test(hang, so_does_a_transfer_that_the_other_ranks_wait_for)
{
    const struct scene_rank send = IN(0, Send, 9, 10, TO(3)), barrier = IN(1, Barrier, 9, 10);
    expect_none(two_lag(send, barrier, RANK(IN(3, Recv, 9, 10, FROM(0)))));
    expect_none(two_lag(send, RANK(IN(1, Finalize, 9, 10)), RANK(IN(3, Recv, 9, 10, FROM(0)))));
    expect_hang(two_lag(send, barrier, RANK(IN(3, Recv, 9, 10, FROM(1)))), "absent", "0,3",
                "is in MPI_Send and rank 3 in MPI_Recv, while");
    expect_hang(two_lag(send, barrier, RANK(IN(3, Barrier, 9, 10))), "absent", "0", "hung");
    expect_hang(two_lag(RANK(IN(0, Send, 30, 40, TO(3))), RANK(IN(1, Barrier, 30, 40)),
                        RANK(IN(3, Recv, 30, 40, FROM(0)))),
                "absent", "0,3", "hung");
}

static json_t *exchange(uint32_t call, struct scene_port port)
{
    struct scene_part parts[] = {
        {"n1", .world_size = 2, .steps = 40, RANKS(IN(0, Wait, 30, 40, FROM(1))), .ports = {port}},
        {"n2", .world_size = 2, .steps = 40, RANKS(IN(1, Wait, 30, 40, FROM(0))), .ports = {port}}};
    parts[0].ranks->in_call = parts[1].ranks->in_call = call;
    return REPORT(parts);
}

Test(hang, only_an_idle_network_rules_out_a_long_transfer)
{
    static const double at_first[40] = {[9] = 1, [15] = 1};
    struct scene_port port = {"eth0", WIRE__PORT_KIND__PORT_ETHERNET, 40, 200000000, 200000000};
    expect_hang(exchange(FUNCTION_Wait, port), "cycle", "0-1",
                "either in one long transfer or hung for 30.0 s: rank 0 waits for rank 1, which "
                "waits for rank 0, and n2 is still sending 5.00 MB/s.");
    expect_hang(exchange(FUNCTION_Sendrecv, port), "together", NULL, "still sending 5.00 MB/s");
    expect_hang(exchange(FUNCTION_Recv, port), "cycle", "0-1", "30.0 s: in a deadlock");
    expect_hang(exchange(FUNCTION_Sendrecv, (struct scene_port){0}), "together", NULL,
                "either in one long transfer or hung for 30.0 s: 2 ranks are in MPI_Sendrecv.");
    port.pace = at_first;
    expect_hang(exchange(FUNCTION_Wait, port), "cycle", "0-1", "idle network: in a deadlock");
}

Test(hang, a_receive_may_be_getting_what_its_peer_posted)
{
    struct scene_part parts[] = {{"n1", .world_size = 2, RANKS(IN(0, Recv, 9, 10, FROM(1)))},
                                 {"n2", .world_size = 2, RANKS(IN(1, Recv, 9, 10, FROM(0)))}};
    parts[0].ranks->function = parts[1].ranks->function = FUNCTION_Isend;
    expect_none(REPORT(parts));

    struct scene_rank first = IN(0, Recv, 9, 10, FROM(3)), last = IN(3, Recv, 9, 10, FROM(0));
    first.function = last.function = FUNCTION_Isend;
    expect_none(two_lag(first, RANK(IN(1, Barrier, 9, 10)), last));
}

static json_t *receive_after_detail(double detail_share, uint64_t calls)
{
    struct scene_part parts[] = {{"n1", .world_size = 2, .detail_share = detail_share,
                                  RANKS(IN(0, Recv, 9, 100, FROM(1), .calls = calls))},
                                 {"n2", .world_size = 2, .detail_share = detail_share,
                                  RANKS(IN(1, Recv, 9, 100, FROM(0), .calls = calls))}};
    return REPORT(parts);
}

Test(hang, or_what_it_posted_after_its_last_tables)
{
    expect_none(receive_after_detail(0.9, 1000));
    /* Tables from within the receive; older ones, but with no call since. */
    expect_hang(receive_after_detail(0.92, 1000), "cycle", "0-1", "9.00 s: in a deadlock");
    expect_hang(receive_after_detail(0.9, 1), "cycle", "0-1", "9.00 s: in a deadlock");
}

Test(hang, a_collective_that_all_are_in_may_be_at_work_even_on_one_node)
{
    expect_none(ONE_NODE(IN(0, Alltoall, 9, 10), IN(1, Alltoall, 9, 10)));
    expect_hang(ONE_NODE(IN(0, Alltoall, 30, 40), IN(1, Alltoall, 30, 40)), "together", NULL,
                "either in one long transfer or hung");
    expect_hang(ONE_NODE(IN(0, Barrier, 9, 10), IN(1, Barrier, 9, 10)), "together", NULL,
                "looks hung");
    expect_hang(ONE_NODE(IN(0, Bcast, 9, 10), IN(1, Reduce, 9, 10)), "together", NULL,
                "looks hung");
}

Test(hang, waits_that_nodes_saw_at_different_times_are_no_standstill)
{
    expect_none(TWO_NODES(IN(0, Recv, 6, 10, FROM(1)), IN(1, Recv, 6, 14, FROM(0))));
}

Test(hang, a_collective_lacks_the_ranks_that_are_elsewhere)
{
    expect_hang(ONE_NODE(IN(0, Recv, 9, 10, FROM(1)), IN(1, Barrier, 9, 10)), "absent", "0",
                "rank 0 on n1 is in MPI_Recv, while rank 1 on n1 is in MPI_Barrier");
    expect_hang(ONE_NODE(IN(0, Bcast, 9, 10, .communicator = 7),
                         IN(1, Bcast, 9, 10, .communicator = 8),
                         IN(2, Bcast, 9, 10, .communicator = 8)),
                "absent", "0", "on another communicator");
    expect_hang(ONE_NODE(IN(0, Finalize, 9, 10), IN(1, Reduce, 9, 10)), "finalized", "0",
                "is in MPI_Finalize");
    expect_hang(ONE_NODE({0, 1, 0, .aborted = true}, IN(1, Reduce, 9, 10)), "died", "0", "is dead");
}

#define USING_CPU(number, time, age, use, lately)                                                  \
    {                                                                                              \
        number, age, 0, .running = true, .in_call_s = (time), .cpu_use = WIRE__CPU_USE__CPU_##use, \
                        .cpu_use_s = (lately)                                                      \
    }
#define STOPPED_FOR(time) \
    .suspended_s = (time), .cpu_use = WIRE__CPU_USE__CPU_STOPPED, .cpu_use_s = (time)

Test(hang, a_serial_phase_is_none_until_its_rank_stops_using_the_cpu)
{
    json_t *report = ONE_NODE(IN(0, Barrier, 90, 100), USING_CPU(1, 90, 100, WORKING, 90));
    cr_expect(has_note(report, "Rank 1 on n1 has computed for"));
    expect_none(report);
    expect_none(ONE_NODE(IN(0, Barrier, 90, 100), USING_CPU(1, 90, 100, ASLEEP, 2)));
    expect_hang(ONE_NODE(IN(0, Barrier, 90, 100), USING_CPU(1, 90, 100, ASLEEP, 30)), "outside",
                "1", "no progress for 30.0 s");
}

Test(hang, a_suspended_run_is_none_but_a_rank_that_is_stopped_alone_is_named)
{
    json_t *report =
        ONE_NODE(IN(0, Barrier, 8, 10, STOPPED_FOR(60)), IN(1, Barrier, 8, 10, STOPPED_FOR(60)));
    cr_expect(has_note(report, "2 ranks are stopped now"));
    EXPECT_NUMBER(report, "coverage.suspended_s", 60);
    expect_none(report);
    expect_hang(ONE_NODE(IN(0, Barrier, 8, 10), IN(1, Barrier, 1, 2, STOPPED_FOR(8))), "stopped",
                "1", "rank 1 on n1 is stopped, while rank 0 on n1 is in MPI_Barrier");
}
