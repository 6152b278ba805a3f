#include "agentd/base/schedule.h"
#include "common/saturating.h"
#include "node.h"
#include "proto/function.h"
#include "scratch.h"

#include <criterion/criterion.h>
#include <unistd.h>

TestSuite(caps, .init = node_start, .fini = node_stop, .timeout = 60);

static uint64_t written_bytes(void)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < node.record_count; i++)
        bytes += node.records[i].size;
    return bytes;
}

/* Sends to `peers` ranks, in amounts that do not compress. Returns the bytes. */
static uint64_t forge_sends(struct forged rank, uint32_t peers, unsigned *seed)
{
    struct segment_thread *thread = &rank.segment->threads[0];
    uint64_t bytes = 0;
    for (uint32_t peer = 0; peer < peers; peer++) {
        thread->peers[peer] = (struct segment_peer_row){peer, 0, 1, (uint64_t)rand_r(seed)};
        bytes += thread->peers[peer].bytes;
    }
    thread->activity.peer_rows_used = peers;
    forge_call(rank, 0, (struct segment_call_row){FUNCTION_Send, 0, peers, 1, bytes, 0});
    return bytes;
}

Test(caps, time_in_finalize_is_no_part_of_the_timeline)
{
    const struct forged rank = forge(0, 1, 0);
    const uint64_t start = rank.segment->identity.init_end_ticks;
    node_offer(rank.fd);
    usleep(50000);
    forge_call(rank, 0, (struct segment_call_row){FUNCTION_Send, 0, 1, 1, 5000, 0});
    const uint64_t window_ns = clock_ns(CLOCK_MONOTONIC) - start;
    rank.segment->live.status[0].window.until_ticks = start + window_ns;
    rank.segment->live.status[0].phase = SEGMENT_FINALIZING;
    usleep(230000);

    const Wire__Timeline *timeline = node_await(FRAME_TIMELINE, 1)->timeline;
    cr_assert_eq(timeline->n_age_us, 1);
    cr_assert_eq(timeline->age_us[0], window_ns / NS_PER_US);
    cr_assert(timeline->window_us[0] == timeline->age_us[0] && timeline->sent_bytes[0] == 5000);
}

Test(caps, points_are_interpolated_between_the_windows_edges)
{
    struct rank rank = {.opened_ns = 1000,
                        .covered_until_ns = 2000,
                        .since_init_ns = 9000,
                        .totals = {.window_ns = 1000, .mpi_ns = 400, .sent_bytes = 80}};
    cr_assert_eq(rank_point_at(&rank, 900).window_ns, 0);
    const struct rank_progress middle = rank_point_at(&rank, 1500);
    cr_assert(middle.window_ns == 500 && middle.mpi_ns == 200 && middle.sent_bytes == 40);
    cr_assert_eq(rank_point_at(&rank, 2000).sent_bytes, 80);
}

Test(caps, tables_that_outgrow_the_cap_are_folded_and_totals_stay_exact)
{
    enum { WORLD = 2000, SHARE = 3000 };
    unsigned seed = 1;
    const struct forged rank = forge(0, WORLD, NS_PER_S);
    rank.segment->identity.asked.max_bytes = (uint64_t)WORLD * SHARE;
    node_offer(rank.fd);
    node_detail_now();
    const uint64_t bytes = forge_sends(rank, WORLD, &seed);
    forge_finalize(rank, NS_PER_S);

    const Wire__Record *record = node_detail_now();
    const Wire__Peers *peers = record->detail->peers;
    cr_assert(peers->n_peer > 20 && peers->peer[peers->n_peer - 1] == -1);
    uint64_t messages = 0, peer_bytes = 0, least_kept = UINT64_MAX, as_large = 0;
    for (size_t i = 0; i < peers->n_peer; i++) {
        messages += peers->messages[i];
        peer_bytes += peers->bytes[i];
        least_kept = min_u64(least_kept, peers->bytes[i]);
    }
    for (uint32_t peer = 0; peer < WORLD; peer++)
        as_large += rank.segment->threads[0].peers[peer].bytes >= least_kept;
    cr_assert(as_large == peers->n_peer - 1 && messages == WORLD);
    cr_assert(peer_bytes == bytes && record->totals->sent_bytes[0] == bytes);
    cr_assert(record->detail->functions->n_function == 1 && record->detail->launch->n_notices == 1);
    cr_assert_leq(written_bytes(), SHARE);
}

Test(caps, a_part_never_passes_its_share_and_always_ends)
{
    enum { WORLD = 512, MOST_RANKS = 6 };
    for (unsigned round = 0, seed = 7; round < 30; round++) {
        const uint64_t share = CAPS_LEAST_RANK_BYTES + (uint64_t)rand_r(&seed) % 4000;
        const uint32_t count = 1 + (uint32_t)rand_r(&seed) % MOST_RANKS;
        const uint64_t before = written_bytes();
        struct forged ranks[MOST_RANKS];
        for (uint32_t i = 0; i < count; i++) {
            ranks[i] = forge(i, WORLD, NS_PER_S);
            ranks[i].segment->identity.asked.max_bytes = share * WORLD;
            node_offer(ranks[i].fd);
            node_ranks_settle(node.node_ranks, PART_DETAIL_NOW);
        }
        for (uint32_t i = 0; i < count; i++) {
            forge_sends(ranks[i], (uint32_t)rand_r(&seed) % WORLD, &seed);
            forge_finalize(ranks[i], NS_PER_S);
            node_ranks_settle(node.node_ranks, PART_DETAIL_NOW);
        }
        cr_assert(node.records[node.record_count - 1].header.final, "round %u", round);
        cr_assert_leq(written_bytes() - before, share * count, "round %u", round);
    }
}

enum { SPARSE_WORLD = 1000, SPARSE_SHARE = 60000 };

struct rehearsal {
    uint64_t longest_quiet_ns;
    bool stopped_early;
};

/* Takes a rank that is alone on its node through the time that its share buys, without waiting. */
static struct rehearsal rehearse(uint32_t peers)
{
    unsigned seed = 3;
    const struct forged forged = forge(0, SPARSE_WORLD, 0);
    forged.segment->identity.asked.max_bytes = (uint64_t)SPARSE_WORLD * SPARSE_SHARE;
    forge_sends(forged, peers, &seed);
    struct part *part = node_part_start(forged);
    uint64_t now_ns = clock_ns(CLOCK_MONOTONIC), heard_ns = now_ns;

    struct rehearsal seen = {0};
    const uint64_t *stop_ns = &forged.segment->control.stop.at_ticks, planned_ns = *stop_ns;
    for (; now_ns < planned_ns && !seen.stopped_early; now_ns += NS_PER_S) {
        const size_t records = node.record_count;
        part_advance(part, now_ns, PART_WHEN_DUE);
        seen.longest_quiet_ns = max_u64(seen.longest_quiet_ns, now_ns - heard_ns);
        heard_ns = node.record_count > records ? now_ns : heard_ns;
        seen.stopped_early = *stop_ns < planned_ns;
    }
    forge_finalize(forged, NS_PER_MS);
    cr_assert_eq(part_advance(part, now_ns, PART_DETAIL_NOW), PART_OVER);
    cr_assert_eq(node_await(FRAME_DETAIL, 1)->detail->peers->n_peer, peers);
    cr_assert_leq(written_bytes(), SPARSE_SHARE);
    node_part_stop(part);
    return seen;
}

Test(caps, a_costly_part_writes_less_often_and_lasts_as_long_as_the_others)
{
    const struct rehearsal seen = rehearse(30);
    cr_assert_not(seen.stopped_early);
    cr_assert(seen.longest_quiet_ns > LIMIT_TOTALS_S * NS_PER_S &&
              seen.longest_quiet_ns < LIMIT_SILENCE_S * NS_PER_S);
}

Test(caps, a_part_that_cannot_last_stops_before_it_looks_silent)
{
    const struct rehearsal seen = rehearse(SPARSE_WORLD);
    cr_assert(seen.stopped_early && seen.longest_quiet_ns < LIMIT_SILENCE_S * NS_PER_S);
}

Test(caps, the_next_agent_finds_what_was_spent_and_keeps_the_caps)
{
    const struct forged rank = forge(0, 1, 0);
    node_ranks_set_policy(node.node_ranks, &(struct caps_policy){.defaults.max_bytes = 50000});
    node_offer(rank.fd);
    node_detail_now();
    const uint64_t spent = written_bytes();
    const struct segment_stop stop = rank.segment->control.stop;
    cr_assert(spent > 0 && rank.segment->control.spent_bytes == spent);
    cr_assert_eq(stop.cap, SEGMENT_CAP_BYTES);

    node_restart();
    node_offer(rank.fd);
    cr_assert_eq(node_detail_now()->detail->launch->max_bytes, 50000);
    cr_assert_eq(rank.segment->control.spent_bytes, written_bytes());
    cr_assert_eq(rank.segment->control.stop.at_ticks, stop.at_ticks);
}

Test(caps, a_larger_share_buys_more_time_and_no_more_than_it_pays_for)
{
    uint64_t last_ns = 0;
    for (uint64_t share = 2000; share < UINT64_C(1) << 34; share *= 3) {
        const uint64_t age_ns = schedule_affordable_ns(share, 400);
        cr_assert_gt(age_ns, last_ns);
        cr_assert_leq(schedule_typical_bytes(age_ns - age_ns / 8, 400), share);
        last_ns = age_ns;
    }
    cr_assert_gt(schedule_affordable_ns(UINT64_MAX, 1), last_ns);
}
