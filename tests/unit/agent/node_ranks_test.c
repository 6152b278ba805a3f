#include "node.h"
#include "proto/function.h"
#include "proto/limits.h"
#include "scratch.h"

#include <criterion/criterion.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

TestSuite(node_ranks, .init = node_start, .fini = node_stop, .timeout = 60);

static bool last_is_final(void)
{
    return node.records[node.record_count - 1].header.final;
}

Test(node_ranks, totals_leave_out_lifecycle_time_file_bytes_and_other_threads_time)
{
    const struct forged rank = forge(0, 2, NS_PER_S);
    forge_call(rank, 0, (struct segment_call_row){FUNCTION_Init, 0, 1, 9000, 0, 0});
    forge_call(rank, 0, (struct segment_call_row){FUNCTION_Send, 0, 10, 100, 80, 0});
    forge_call(rank, 0, (struct segment_call_row){FUNCTION_File_write, 0, 1, 20, 4096, 0});
    forge_call(rank, 3, (struct segment_call_row){FUNCTION_Send, 0, 5, 700, 40, 8});
    struct segment_thread *threads = rank.segment->threads;
    threads[0].peers[0] = (struct segment_peer_row){1, 0, 10, 80};
    threads[3].peers[0] = (struct segment_peer_row){1, 0, 3, 24};
    threads[3].peers[1] = (struct segment_peer_row){2, 0, 2, 16};
    threads[0].activity.peer_rows_used = 1;
    threads[3].activity.peer_rows_used = 2;
    forge_finalize(rank, 5000);
    node_offer(rank.fd);

    const Wire__Record *record = node_detail_now();
    const Wire__Totals *totals = record->totals;
    cr_assert(last_is_final() && totals->state[0] == WIRE__RANK_STATE__RANK_FINISHED);
    cr_assert(totals->window_ns[0] == 5000 && totals->mpi_ns[0] == 120 && record->age_ns == 5000);
    cr_assert(totals->calls[0] == 16 && totals->other_thread_calls[0] == 5);
    cr_assert(totals->sent_bytes[0] == 120 && totals->received_bytes[0] == 8);
    const Wire__Functions *functions = record->detail->functions;
    cr_assert(functions->n_function == 3 && functions->function[1] == FUNCTION_Send);
    cr_assert(functions->calls[1] == 15 && functions->time_ns[1] == 800);
    const Wire__Peers *peers = record->detail->peers;
    cr_assert(peers->n_peer == 2 && peers->peer[0] == 1 && peers->peer[1] == -1);
    cr_assert(peers->bytes[0] == 104 && peers->messages[1] == 2);
    cr_assert_eq(record->detail->members->startup_ns[0], NS_PER_MS);
    cr_assert_str_eq(record->detail->launch->user, "54321");
}

Test(node_ranks, a_call_in_progress_counts_inside_the_window_only)
{
    const struct forged rank = forge(0, 1, NS_PER_S);
    const uint64_t start = rank.segment->identity.init_end_ticks;
    rank.segment->live.status[0].window = (struct segment_window){start + 300, start + 1000, 0};
    rank.segment->threads[0].activity.call_site.function = FUNCTION_Recv;
    rank.segment->threads[0].activity.call_start_ticks = start + 100;
    node_offer(rank.fd);

    const Wire__Record *record = node_detail_now();
    const Wire__Totals *totals = record->totals;
    cr_assert(totals->window_ns[0] == 700 && totals->mpi_ns[0] == 700 && totals->calls[0] == 0);
    cr_assert_eq(totals->in_call[0], FUNCTION_Recv);
    cr_assert_eq(totals->in_call_ns[0], totals->since_init_ns[0] - 100);
    cr_assert_eq(record->detail->functions->time_ns[0], 700);
    cr_assert_gt(rank.segment->control.attached_ticks, start);
}

Test(node_ranks, totals_never_go_back)
{
    const struct forged rank = forge(0, 1, NS_PER_S);
    forge_call(rank, 0, (struct segment_call_row){FUNCTION_Send, 0, 10, 100, 80, 0});
    node_offer(rank.fd);
    rank.segment->threads[0].calls[0] = (struct segment_call_row){FUNCTION_Send, 0, 1, 1, 1, 0};
    const Wire__Totals *totals = node_detail_now()->totals;
    cr_assert(totals->calls[0] == 10 && totals->mpi_ns[0] == 100 && totals->sent_bytes[0] == 80);
}

Test(node_ranks, the_cpus_counter_gives_the_same_window_as_the_clock)
{
    const struct forged rank = forge(0, 1, 0);
    const struct clock_pair from = ticks_read_pair(TICKS_CPU);
    rank.segment->identity.ticks_source = TICKS_CPU;
    rank.segment->identity.init_end_ticks = from.ticks;
    rank.segment->live.status[0].window.from_ticks = from.ticks;
    usleep(10000);
    const struct clock_pair to = ticks_read_pair(TICKS_CPU);
    forge_finalize(rank, to.ticks - from.ticks);
    node_offer(rank.fd);
    const double window_ns = (double)node_detail_now()->totals->window_ns[0];
    cr_assert_float_eq(window_ns / (double)(to.ns - from.ns), 1, 1e-3);
}

static void kill_a_rank(bool offer_pidfd)
{
    const pid_t child = fork();
    if (child == 0) {
        alarm(60);
        pause();
        _exit(0);
    }
    const struct forged rank = forge(0, 1, NS_PER_S);
    const int pidfd = offer_pidfd ? (int)syscall(SYS_pidfd_open, child, 0) : dup(rank.fd);
    node_ranks_offer(node.node_ranks, &(struct ucred){offer_pidfd ? 0 : child, 0, 0}, dup(rank.fd),
                     pidfd);
    cr_assert_eq(node_detail_now()->totals->state[0], WIRE__RANK_STATE__RANK_RUNNING);
    forge_call(rank, 0, (struct segment_call_row){FUNCTION_Send, 0, 42, 100, 0, 0});
    cr_assert(kill(child, SIGKILL) == 0 && waitpid(child, NULL, 0) == child);

    const Wire__Record *record = node_await(FRAME_DETAIL, 2);
    cr_assert(last_is_final() && record->totals->state[0] == WIRE__RANK_STATE__RANK_ABORTED);
    cr_assert(record->totals->calls[0] == 42 && record->detail->functions->calls[0] == 42);
    cr_assert_str_eq(record->detail->launch->user, "root");
}

Test(node_ranks, a_killed_rank_in_another_pid_namespace_keeps_its_counts)
{
    kill_a_rank(true);
}

Test(node_ranks, a_false_pidfd_gives_way_to_the_peers_pid)
{
    kill_a_rank(false);
}

Test(node_ranks, ranks_share_one_first_detail_and_repeated_offers_add_nothing)
{
    struct forged ranks[128];
    for (uint32_t i = 0; i < 128; i++) {
        ranks[i] = forge(i * 37 % 128, 128, NS_PER_MS);
        ranks[i].segment->identity.appnum = i % 2;
        node_offer(ranks[i].fd);
        node_offer(ranks[i].fd);
    }
    const Wire__Record *record = node_await(FRAME_DETAIL, 1);
    cr_assert(record->totals->n_rank == 128 && record->detail->programs->n_name == 2);
    cr_assert_eq(node.records[0].header.kind, FRAME_DETAIL);

    for (size_t i = 0; i < 128; i++)
        forge_finalize(ranks[i], NS_PER_MS);
    node_detail_now();
    node_offer(ranks[0].fd);
    const struct rank_census census = node_ranks_census(node.node_ranks);
    cr_assert(last_is_final() && census.ranks_seen == 128 && !census.has_unwritten_changes);
}

Test(node_ranks, other_users_and_a_recurring_launch_get_their_own_parts)
{
    const uint64_t old_ns = 20 * NS_PER_S;
    node_offer(forge(0, 2, old_ns).fd);
    node_offer(forge(0, 2, 0).fd);
    node_offer(forge(1, 2, 0).fd);
    node_ranks_offer(node.node_ranks, &(struct ucred){getpid(), 7, 0}, forge(1, 2, old_ns).fd, -1);
    node_detail_now();
    cr_assert_eq(node_count(FRAME_DETAIL), 3);
    for (size_t i = 0; i < node.record_count; i++) {
        const Wire__Record *record = node_record(i);
        if (record->detail)
            cr_assert_eq(record->totals->n_rank, record->totals->since_init_ns[0] < old_ns ? 2 : 1);
    }
}

Test(node_ranks, timeline_points_are_on_the_grid_and_the_last_has_every_byte)
{
    scratch_write("class/net/eth0/type", "1");
    scratch_write("class/net/eth0/statistics/tx_bytes", "1000");
    scratch_write("class/net/eth0/statistics/rx_bytes", "0");
    const struct forged rank = forge(0, 1, 0);
    const uint64_t start = rank.segment->identity.init_end_ticks;
    rank.segment->threads[0].activity.call_site.function = FUNCTION_Recv;
    rank.segment->threads[0].activity.call_start_ticks = start;
    node_offer(rank.fd);

    const Wire__Timeline *timeline = node_await(FRAME_TIMELINE, 1)->timeline;
    for (size_t p = 0; p < timeline->n_age_us; p++) {
        cr_assert_eq(timeline->age_us[p] % 100000, 0);
        cr_assert_leq(timeline->age_us[p] - timeline->window_us[p], 1);
        cr_assert_eq(timeline->mpi_us[p], timeline->window_us[p]);
    }
    scratch_write("class/net/eth0/statistics/tx_bytes", "1500");
    const uint64_t window_ns = clock_ns(CLOCK_MONOTONIC) - start;
    forge_finalize(rank, window_ns);
    cr_assert_eq(node_detail_now()->ports->tx_bytes[0], 500);
    timeline = node_await(FRAME_TIMELINE, 2)->timeline;
    const size_t last = timeline->n_age_us - 1;
    cr_assert(timeline->age_us[last] == window_ns / NS_PER_US && timeline->tx_bytes[last] == 500);
}

static void assert_refused(int fd, const char *reason)
{
    const uint64_t before = node.loss_log.refused_ranks;
    node_offer(fd);
    cr_assert_eq(node.loss_log.refused_ranks, before + 1, "%s", reason);
    cr_assert(strstr(node.loss_log.latest.text, reason), "%s", node.loss_log.latest.text);
}

Test(node_ranks, what_is_not_a_sound_segment_is_refused_with_the_reason)
{
    assert_refused(open("/dev/null", O_RDWR), "not a sealed memfd");
    const int small = memfd_create("small", MFD_ALLOW_SEALING);
    const struct forged rank = forge(0, 1, 0);
    cr_assert_eq(write(small, rank.segment, 4096), 4096);
    assert_refused(small, "not a sealed memfd");
    cr_assert_eq(fcntl(small, F_ADD_SEALS, SEGMENT_SEALS), 0);
    assert_refused(small, "has 4096 bytes");

    rank.segment->identity.init_end_ticks += 3600 * NS_PER_S;
    assert_refused(rank.fd, "clock is ahead");
    rank.segment->identity.ticks_source = 9;
    assert_refused(rank.fd, "unknown clock");
    rank.segment->identity.job[0] = '\0';
    assert_refused(rank.fd, "no job");
    rank.segment->version = 77;
    assert_refused(rank.fd, "version 77, and this agent reads version");
    rank.segment->magic = 0;
    assert_refused(rank.fd, "not a segment");
    assert_refused(forge(4, 4, 0).fd, "rank 4 of 4");
    assert_refused(forge(0, LIMIT_WORLD_SIZE + 1, 0).fd, "the limit is");
    cr_assert_eq(node_ranks_census(node.node_ranks).ranks_seen, 0);
}

static void start_with_few_descriptors(void)
{
    cr_assert_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){200, 200}), 0);
    node_start();
}

Test(crowding, one_user_cannot_take_every_descriptor, .init = start_with_few_descriptors,
     .fini = node_stop)
{
    for (uint32_t i = 0; i < 150; i++)
        node_ranks_offer(node.node_ranks, &(struct ucred){getpid(), 7, 0}, forge(i, 150, 0).fd, -1);
    node_offer(forge(0, 1, 0).fd);
    cr_assert_eq(node.loss_log.refused_ranks, 100);
    cr_assert_eq(node_ranks_census(node.node_ranks).live_ranks, 51);
}

static void scribble(void *memory, size_t size, unsigned *seed)
{
    const int kept_bits = (int[]){0xff, 0x01, 0x0a}[rand_r(seed) % 3];
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)memory)[i] = (uint8_t)(rand_r(seed) & kept_bits);
}

Test(node_ranks, rubbish_in_a_segment_gives_valid_records_and_spares_other_parts)
{
    const struct forged honest = forge(0, 1, NS_PER_S);
    forge_call(honest, 0, (struct segment_call_row){FUNCTION_Send, 0, 42, 100, 0, 0});
    node_offer(honest.fd);
    for (unsigned round = 0, seed = 1; round < 24; round++) {
        const struct forged rank = forge(round, 24, NS_PER_S);
        struct segment *segment = rank.segment;
        scribble(segment->identity.batch.step,
                 sizeof segment->identity - offsetof(struct segment_identity, batch), &seed);
        segment->identity.init_end_ticks >>= round;
        for (int pass = 0; pass < 2; pass++) {
            scribble(&segment->live, sizeof segment->live, &seed);
            scribble(segment->threads, sizeof *segment->threads, &seed);
            for (size_t i = 0; i < SEGMENT_CALL_ROWS; i += 2)
                segment->threads[0].calls[i].function %= FUNCTION_ID_LIMIT + 2;
            segment->live.status[0].phase %= 4;
            node_ranks_offer(node.node_ranks, &(struct ucred){getpid(), 7, 0}, dup(rank.fd), -1);
        }
        if (round % 8 == 7)
            node_detail_now();
    }
    forge_finalize(honest, NS_PER_S);
    const Wire__Record *record = node_detail_now();
    cr_assert(record->detail->launch->uid == NODE_UID && record->totals->calls[0] == 42);
    cr_assert(node_ranks_census(node.node_ranks).ranks_seen == 25 &&
              node.loss_log.lost_records == 0);
}
