/* What one user may cost. The quotas here are small, so that they are soon spent. */
#include "node.h"
#include "proto/function.h"

#include <criterion/criterion.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { GREEDY_UID = 7 };

#define HOUR_NS (3600 * NS_PER_S)

TestSuite(user_quota, .init = node_start, .fini = node_stop, .timeout = 60);

static void offer_greedily(struct forged rank)
{
    node_ranks_offer(node.node_ranks, &(struct ucred){getpid(), GREEDY_UID, 0}, dup(rank.fd), -1);
}

static struct forged forge_talkative(uint32_t number, uint32_t threads)
{
    const struct forged rank = forge(number, SEGMENT_PLAIN_PEER_ROWS, NS_PER_S);
    rank.segment->live.threads_used = threads;
    for (struct segment_thread *thread = rank.segment->threads; threads-- > 0; thread++) {
        for (uint32_t peer = 0; peer < SEGMENT_PLAIN_PEER_ROWS; peer++)
            thread->peers[peer] = (struct segment_peer_row){
                .peer = peer, .messages = 1, .bytes = (uint64_t)peer * peer * 7919 % 1000003};
        thread->activity.peer_rows_used = SEGMENT_PLAIN_PEER_ROWS;
    }
    return rank;
}

static size_t records_of(uint32_t uid)
{
    size_t count = 0;
    for (size_t i = 0; i < node.record_count; i++)
        count += node.records[i].owner == uid;
    return count;
}

static void assert_refused(uint64_t ranks, const char *cause)
{
    cr_assert_eq(node.loss_log.refused_ranks, ranks);
    cr_assert(strstr(node.loss_log.latest.text, cause), "%s", node.loss_log.latest.text);
}

static void assert_another_user_is_served(void)
{
    const struct forged rank = forge(0, 1, NS_PER_S);
    forge_call(rank, 0,
               (struct segment_call_row){.function = FUNCTION_Send, .calls = 42, .ticks = 1});
    forge_finalize(rank, NS_PER_MS);
    node_offer(rank.fd);
    node_detail_now();
    size_t last = node.record_count - 1;
    while (node.records[last].owner != NODE_UID)
        last--;
    cr_assert(node.records[last].header.final && node_record(last)->totals->calls[0] == 42);
}

static size_t runs_admitted(struct user_quota *quota, uint64_t now_ns, size_t wanted)
{
    size_t admitted = 0;
    user_quota_drain(quota, now_ns);
    while (wanted-- > 0)
        admitted += user_quota_admit_run(quota, &(struct error){0}) == 0;
    return admitted;
}

Test(user_quota, a_site_takes_a_burst_of_runs_and_then_a_steady_stream)
{
    const struct quota_limits limits = user_quota_site_limits();
    struct user_quota quota = {.limits = &limits};
    cr_assert_eq(runs_admitted(&quota, 0, 50000), 10000);
    size_t admitted = 0;
    for (uint64_t now_ns = NS_PER_S; now_ns <= HOUR_NS; now_ns += NS_PER_S)
        admitted += runs_admitted(&quota, now_ns, 100);
    cr_assert(admitted >= 20000 && admitted <= 20001, "%zu", admitted);
    user_quota_drain(&quota, 2 * HOUR_NS);
    cr_assert(user_quota_is_unused(&quota));
}

Test(user_quota, a_second_of_cpu_time_past_the_burst_costs_four_of_waiting)
{
    const struct quota_limits limits = user_quota_site_limits();
    struct user_quota quota = {.limits = &limits};
    user_quota_charge(&quota, RESOURCE_CPU_NS, NS_PER_S);
    cr_assert_eq(user_quota_wait_ns(&quota), 0);
    user_quota_charge(&quota, RESOURCE_CPU_NS, NS_PER_S);
    cr_assert_eq(user_quota_wait_ns(&quota), 4 * NS_PER_S);
}

Test(user_quota, runs_past_the_limit_are_refused_but_not_the_ranks_of_one_that_is_in)
{
    node_ranks_set_limits(node.node_ranks,
                          (struct quota_limits){.rates[RESOURCE_RUNS] = {1, 0, 3}});
    for (int run = 0; run < 10; run++)
        offer_greedily(forge(0, 2, 0));
    offer_greedily(forge(1, 2, 0));
    /* A little of the first has drained by the time of the fourth. */
    assert_refused(6, "runs an hour");
    cr_assert_eq(node_ranks_census(node.node_ranks).live_ranks, 5);
    assert_another_user_is_served();
}

Test(user_quota, a_detail_is_charged_for_its_growth_and_no_run_starts_past_the_limit)
{
    offer_greedily(forge_talkative(0, 1));
    node_detail_now();
    const size_t detail_bytes = node.records[0].size;
    node_restart();
    node_ranks_set_limits(node.node_ranks, (struct quota_limits){.rates[RESOURCE_STORED_BYTES] = {
                                                                     1, 0, 5 * detail_bytes / 2}});
    for (int run = 0; run < 4; run++) {
        offer_greedily(forge_talkative(0, 1));
        for (int repeat = 0; repeat < 3; repeat++)
            node_detail_now();
    }
    assert_refused(1, "the user's runs make over");
    assert_another_user_is_served();
}

Test(user_quota, a_part_whose_tables_pass_the_limit_is_dropped_with_no_record_and_may_come_again)
{
    node_ranks_set_limits(node.node_ranks, (struct quota_limits){.table_bytes = 1000000});
    struct forged ranks[16];
    for (uint32_t i = 0; i < 16; i++)
        offer_greedily(ranks[i] = forge_talkative(i, 1));
    node_ranks_settle(node.node_ranks, PART_DETAIL_NOW);
    assert_refused(16, "1.00 MB of memory");
    cr_assert(node.record_count == 0 && node_ranks_census(node.node_ranks).live_ranks == 0);
    assert_another_user_is_served();
    offer_greedily(ranks[0]);
    cr_assert_eq(node_detail_now()->detail->peers->n_peer, SEGMENT_PLAIN_PEER_ROWS);
}

Test(user_quota, reading_over_the_quota_is_cut_short_and_gives_no_record)
{
    const struct forged rank = forge_talkative(0, SEGMENT_THREADS);
    offer_greedily(rank);
    node_ranks_set_limits(node.node_ranks,
                          (struct quota_limits){.rates[RESOURCE_CPU_NS] = {1, 0, NS_PER_MS}});
    forge_finalize(rank, NS_PER_MS);
    node_ranks_settle(node.node_ranks, PART_DETAIL_NOW);
    assert_refused(1, "share of CPU time");
    offer_greedily(forge(0, 1, 0));
    assert_refused(2, "share of CPU time");
    cr_assert_eq(node.record_count, 0);
}

Test(user_quota, a_user_past_the_burst_waits_while_others_go_on)
{
    node_ranks_set_limits(node.node_ranks,
                          (struct quota_limits){.rates[RESOURCE_STORED_BYTES] = {1, 5000, 0}});
    offer_greedily(forge_talkative(0, 1));
    node_await(FRAME_DETAIL, 1);
    const size_t before = records_of(GREEDY_UID);
    node_offer(forge(0, 1, 0).fd);
    node_await(FRAME_DETAIL, 3);
    cr_assert_eq(records_of(GREEDY_UID), before);
    node_ranks_settle(node.node_ranks, PART_DETAIL_NOW);
    cr_assert(records_of(GREEDY_UID) > before && node.loss_log.refused_ranks == 0);
}

/* The first rank's tables put the user behind for good, until the quota is lifted. */
static void read_tables_in_two_turns(uint32_t ranks, bool finished)
{
    struct forged rank = {0};
    for (uint32_t i = 0; i < ranks; i++) {
        rank = forge_talkative(i, SEGMENT_THREADS);
        offer_greedily(rank);
        if (finished)
            forge_finalize(rank, NS_PER_MS);
    }
    node_ranks_set_limits(node.node_ranks, (struct quota_limits){.rates[RESOURCE_CPU_NS] = {
                                                                     NS_PER_MS, NS_PER_MS, 0}});
    nanosleep(&(struct timespec){.tv_nsec = 300 * NS_PER_MS}, NULL);
    event_base_loop(node.base, EVLOOP_NONBLOCK);
    cr_assert_eq(node.record_count, 0);
    node_ranks_set_limits(node.node_ranks, (struct quota_limits){0});
    offer_greedily(rank); /* wakes the user's timer */
    const Wire__Peers *peers = node_await(FRAME_DETAIL, 1)->detail->peers;
    cr_assert_eq(peers->n_peer, (size_t)ranks * SEGMENT_PLAIN_PEER_ROWS);
    cr_assert_eq(node.loss_log.refused_ranks, 0);
}

Test(user_quota, large_tables_are_read_a_few_ranks_at_a_time_and_totals_follow)
{
    read_tables_in_two_turns(3, false);
    const uint64_t detail_age_ns = node_await(FRAME_DETAIL, 1)->age_ns;
    cr_assert_geq(node_await(FRAME_TOTALS, 1)->totals->since_init_ns[0], detail_age_ns);
}

Test(user_quota, ranks_that_end_with_large_tables_are_read_a_few_at_a_time)
{
    read_tables_in_two_turns(3, true);
    cr_assert_eq(node_ranks_census(node.node_ranks).live_ranks, 0);
}

static pid_t start_sleeper(void)
{
    const pid_t child = fork();
    if (child == 0) {
        alarm(60);
        pause();
        _exit(0);
    }
    return child;
}

Test(user_quota, a_rank_that_dies_while_its_user_waits_lasts_no_longer_for_that)
{
    node_ranks_set_limits(node.node_ranks,
                          (struct quota_limits){.rates[RESOURCE_RUNS] = {1, 1, 0}});
    offer_greedily(forge(0, 2, 0));
    const pid_t child = start_sleeper();
    const struct forged rank = forge(0, 1, NS_PER_S);
    node_ranks_offer(node.node_ranks, &(struct ucred){child, GREEDY_UID, 0}, rank.fd, -1);
    cr_assert(kill(child, SIGKILL) == 0 && waitpid(child, NULL, 0) == child);
    event_base_loop(node.base, EVLOOP_NONBLOCK);
    const uint64_t lived_ns = clock_ns(CLOCK_MONOTONIC) - rank.segment->identity.init_end_ticks;
    nanosleep(&(struct timespec){.tv_nsec = 50 * NS_PER_MS}, NULL);
    cr_assert_eq(node.record_count, 0);
    node_ranks_settle(node.node_ranks, PART_DETAIL_NOW);
    size_t final = 0;
    while (!node.records[final].header.final)
        final++;
    cr_assert_leq(node_record(final)->totals->since_init_ns[0], lived_ns);
}

Test(user_quota, a_pidfd_of_another_process_does_not_keep_a_rank_alive)
{
    const pid_t child = start_sleeper();
    node_ranks_offer(node.node_ranks, &(struct ucred){child, GREEDY_UID, 0}, forge(0, 1, 0).fd,
                     (int)syscall(SYS_pidfd_open, getpid(), 0));
    cr_assert_eq(node_detail_now()->totals->state[0], WIRE__RANK_STATE__RANK_RUNNING);
    cr_assert(kill(child, SIGKILL) == 0 && waitpid(child, NULL, 0) == child);
    cr_assert_eq(node_detail_now()->totals->state[0], WIRE__RANK_STATE__RANK_ABORTED);
}
