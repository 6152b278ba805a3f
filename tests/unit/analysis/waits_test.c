/* Instants written by hand, whose causes and splits are known. */
#include "aggregatord/analysis/model/instant_note.h"
#include "proto/ids.h"
#include "tests/unit/analysis/scene.h"

enum { MOST_NOTES = 64, LANE_0 = 1, LANE_3 = 8, GROUP = 7, ONE_OPEN = 1 << PEER_BACKLOG_SHIFT };

#define RECEIVES(lanes) ((lanes) << PEER_RECEIVE_LANES_SHIFT)
#define SENDS(lanes) ((lanes) << PEER_SEND_LANES_SHIFT)

/* Unless a test says otherwise, calls end in 2 s and ranks that compute make their next in 1 s. */
#define COMPUTING(...)    \
    {                     \
        0, 1, __VA_ARGS__ \
    }
#define RECEIVING(peer, count)                                         \
    {                                                                  \
        FUNCTION_Recv, 2,                                              \
        {                                                              \
            {                                                          \
                peer, RECEIVES(LANE_0) | ONE_OPEN, .received = (count) \
            }                                                          \
        }                                                              \
    }
#define SENDING(peer, count)                         \
    {                                                \
        FUNCTION_Send, 2,                            \
        {                                            \
            {                                        \
                peer, SENDS(LANE_0), .sent = (count) \
            }                                        \
        }                                            \
    }
#define HAS_SENT(peer, count) .peers = {{peer, .sent = (count)}}
#define IN_COLLECTIVE(members, ...)                                    \
    {                                                                  \
        FUNCTION_Bcast, 2, .group = { GROUP, members, 5, __VA_ARGS__ } \
    }
#define HAS_ENTERED(members, count) .group = {GROUP, members, count}

static struct scene_part parts[2];
static size_t part_count;

/* The rank computes for 9 s, and is in its note's function for 1 s. */
static struct scene_rank *add_rank(struct scene_part *part, uint32_t rank,
                                   const struct scene_note *notes, size_t count)
{
    part->ranks[part->rank_count] = (struct scene_rank){
        rank, 9, 1, .function = notes->function, .notes = notes, .note_count = count};
    return &part->ranks[part->rank_count++];
}

/* One instant of ranks on one node, from rank 0 on. */
static void stage(const struct scene_note *notes, size_t count)
{
    static struct scene_note kept[SCENE_RANKS];
    memcpy(kept, notes, count * sizeof *notes);
    parts[0] = (struct scene_part){"a"};
    part_count = 1;
    for (uint32_t r = 0; r < count; r++)
        add_rank(parts, r, &kept[r], 1);
}

#define STAGE(...) \
    stage((struct scene_note[]){__VA_ARGS__}, COUNT_OF(((struct scene_note[]){__VA_ARGS__})))

static void move_last_rank_to_another_node(void)
{
    parts[0].world_size = (uint32_t)parts[0].rank_count--;
    parts[1] = (struct scene_part){"b", .world_size = parts[0].world_size,
                                   RANKS(parts[0].ranks[parts[0].rank_count])};
    part_count = 2;
}

/* A word for each rank's first note: "-" is outside MPI, "w2" waits because of rank 2, "t2" is held
 * by the transfer of rank 2, "f" is file I/O and "?" is unclassified. */
static const char *causes(void)
{
    static char words[1024];
    struct error err;
    struct run *run = scene_run(parts, part_count);
    struct figures *figures = figures_create(run, NULL, &err);
    cr_assert_not_null(figures, "%s", err.text);
    FILE *text = fmemopen(words, sizeof words, "w");
    for (size_t n = 0; n < figures->waits.note_count; n++) {
        const struct instant_note *note = &figures->waits.notes[n];
        if (n > 0 && note->member == note[-1].member)
            continue;
        fprintf(text, " %c", "-wt?f"[note->part]);
        if (note->origin)
            fprintf(text, "%u", note->origin->member->rank);
    }
    fclose(text);
    figures_destroy(figures);
    run_destroy(run);
    return words + 1;
}

#define EXPECT_STAGED(words) cr_expect_str_eq(causes(), words)
#define EXPECT_CAUSES(words, ...) \
    do {                          \
        STAGE(__VA_ARGS__);       \
        EXPECT_STAGED(words);     \
    } while (0)

Test(waits, a_receive_waits_until_its_message_is_sent)
{
    EXPECT_CAUSES("w1 -", RECEIVING(1, 5), COMPUTING(HAS_SENT(0, 4)));
    EXPECT_CAUSES("w1 -", RECEIVING(1, 1), COMPUTING());
    EXPECT_CAUSES("t0 -", RECEIVING(1, 5), COMPUTING(HAS_SENT(0, 5)));
    EXPECT_CAUSES("t0 -", RECEIVING(1, 5), COMPUTING(HAS_SENT(0, 9)));
    EXPECT_CAUSES("t0 t1", RECEIVING(1, 5), SENDING(0, 5));
}

Test(waits, a_send_waits_for_a_late_receiver_unless_it_returns_first)
{
    EXPECT_CAUSES("w1 -", SENDING(1, 5), {0, 1, {{0, .received = 4}}});
    EXPECT_CAUSES("t0 -", SENDING(1, 5), {0, 3, {{0, .received = 4}}});
    EXPECT_CAUSES("t0 -", SENDING(1, 5), {0, 1, {{0, .received = 5}}});
}

Test(waits, a_small_send_waits_for_its_receiver_only_if_its_call_needs_nothing_else)
{
    const struct scene_note exchange = {
        FUNCTION_Waitall, 2, {{1, RECEIVES(LANE_0), 0, 1}, {2, SENDS(LANE_0), 1, 0}}};
    EXPECT_CAUSES("w1 - -", exchange, {0, 1}, {0, 1.5});
    EXPECT_CAUSES("w2 - -", exchange, COMPUTING(HAS_SENT(0, 1)), {0, 1.5});
    EXPECT_CAUSES("w1 -", SENDING(1, 5), {0, 1, {{0, PEER_OPEN, .received = 5}}});
}

Test(waits, a_posted_large_message_waits_for_a_peer_that_computes)
{
    const struct scene_note large = {
        FUNCTION_Wait, 2, {{1, RECEIVES(LANE_0) | PEER_LARGE_RECEIVE, .received = 5}}};
    EXPECT_CAUSES("w1 -", large, {0, 1, {{0, PEER_UNFINISHED, .sent = 5}}});
    /* It arrives without the peer's help, has left the peer, or the peer is in MPI. */
    EXPECT_CAUSES("t0 -", large, {0, 3, {{0, PEER_UNFINISHED, .sent = 5}}});
    EXPECT_CAUSES("t0 -", large, COMPUTING(HAS_SENT(0, 5)));
    EXPECT_CAUSES("t0 t1", large, {FUNCTION_Wait, 1, {{0, PEER_UNFINISHED, .sent = 5}}});
}

Test(waits, only_the_lanes_that_a_call_needs_count_and_they_wrap)
{
    const struct scene_note in_lane_3 = {
        FUNCTION_Recv, 2, {{1, RECEIVES(LANE_3), .received = 0x01000009}}};
    EXPECT_CAUSES("t0 -", in_lane_3, COMPUTING(HAS_SENT(0, 0x01000002)));
    EXPECT_CAUSES("w1 -", in_lane_3, COMPUTING(HAS_SENT(0, 0x00000009)));
    EXPECT_CAUSES("w1 -", in_lane_3, COMPUTING(HAS_SENT(0, 0xfe00000a)));
    EXPECT_CAUSES("t0 -", RECEIVING(1, 0xfe), COMPUTING(HAS_SENT(0, 2)));
}

Test(waits, a_chain_of_waits_is_charged_to_its_root)
{
    EXPECT_CAUSES("w3 w3 w3 -", RECEIVING(1, 1), RECEIVING(2, 1), RECEIVING(3, 1), COMPUTING());
    json_t *report = scene_report(parts, 1, (struct report_request){.view = "all"});
    EXPECT_ROWS(report, "late_ranks", 1);
    EXPECT_NUMBER(report, "late_ranks.0.rank", 3);
    EXPECT_NUMBER(report, "late_ranks.0.caused_wait_s", 3);
    json_decref(report);
}

Test(waits, a_chain_that_ends_in_a_transfer_or_in_a_circle_is_transfer)
{
    EXPECT_CAUSES("t1 t1 t2", RECEIVING(1, 1), RECEIVING(2, 1), SENDING(1, 1));
    EXPECT_CAUSES("t0 t0", SENDING(1, 1), SENDING(0, 1));
}

Test(waits, of_several_late_ranks_the_last_is_the_cause)
{
    const struct scene_note for_both = {
        FUNCTION_Waitall, 2, {{1, RECEIVES(LANE_0), 0, 1}, {2, RECEIVES(LANE_0), 0, 1}}};
    EXPECT_CAUSES("w2 - -", for_both, {0, 1}, {0, 1.5});
    EXPECT_CAUSES("w1 - -", for_both, {0, 1.5}, {0, 1});
    EXPECT_CAUSES("w2 t1 -", for_both, SENDING(0, 1), COMPUTING());
}

Test(waits, a_collective_of_all_waits_for_its_last_member)
{
    const struct scene_note inside = IN_COLLECTIVE(3, COLLECTIVE_NEEDS_ALL);
    EXPECT_CAUSES("w2 w2 -", inside, inside, COMPUTING(HAS_ENTERED(3, 4)));
    EXPECT_CAUSES("w2 w2 -", inside, inside, COMPUTING());
    EXPECT_CAUSES("t0 t1 -", inside, inside, COMPUTING(HAS_ENTERED(3, 5)));
    EXPECT_CAUSES("w1 - -", inside, {0, 0.5, .to_collective_s = 1.5}, COMPUTING());
    EXPECT_CAUSES("w2 w2 -", inside, RECEIVING(2, 1), COMPUTING());
}

Test(waits, a_posted_collective_waits_for_a_member_that_computes_while_it_is_under_way)
{
    const struct scene_note inside = IN_COLLECTIVE(2, COLLECTIVE_NEEDS_ALL);
    EXPECT_CAUSES("w1 -", inside, {0, 1, .group = {GROUP, 2, 5, .is_open = true}});
    EXPECT_CAUSES("t0 -", inside, {0, 3, .group = {GROUP, 2, 5, .is_open = true}});
}

Test(waits, a_broadcast_waits_for_its_root_and_for_no_member_that_comes_after_its_end)
{
    const struct scene_note leaf = IN_COLLECTIVE(3, COLLECTIVE_NEEDS_ROOT, 1);
    EXPECT_CAUSES("w1 - -", leaf, {0, 1}, {0, 1.5});
    EXPECT_CAUSES("t0 - -", leaf, COMPUTING(HAS_ENTERED(3, 5)), {0, 3});
    EXPECT_CAUSES("w2 - -", leaf, COMPUTING(HAS_ENTERED(3, 5)), {0, 1});
    EXPECT_CAUSES("w1 - -", IN_COLLECTIVE(3, COLLECTIVE_NEEDS_SOME), {0, 1}, {0, 3});
}

Test(waits, a_neighbourhood_collective_waits_for_neighbours_alone)
{
    struct scene_note inside = IN_COLLECTIVE(3, COLLECTIVE_NEEDS_NEIGHBOURS);
    inside.peers[0] = (struct scene_peer){1, PEER_NEIGHBOUR};
    EXPECT_CAUSES("w1 - -", inside, {0, 1}, {0, 1.5});
    EXPECT_CAUSES("t0 - -", inside, COMPUTING(HAS_ENTERED(3, 5)), COMPUTING());
}

Test(waits, a_subgroup_waits_for_its_members_and_is_unclassified_if_one_is_unknown)
{
    const struct scene_note inside = IN_COLLECTIVE(2, COLLECTIVE_NEEDS_ALL);
    EXPECT_CAUSES("w1 - -", inside, COMPUTING(HAS_ENTERED(2, 4)), {0, 1.5});
    EXPECT_CAUSES("t0 t1 -", inside, inside, COMPUTING());
    EXPECT_CAUSES("? - -", inside, COMPUTING(), COMPUTING());
}

/* To follow them all would take the square of the ranks, which a forger could ask for. */
Test(waits, only_so_many_collectives_of_one_group_are_followed_at_an_instant)
{
    enum { MEMBERS = 2 * SCENE_RANKS };
    static struct scene_note notes[MEMBERS];
    parts[0] = (struct scene_part){"a", .world_size = MEMBERS + 1};
    parts[1] = (struct scene_part){"b", .world_size = MEMBERS + 1};
    part_count = 2;
    for (uint32_t r = 0; r < MEMBERS; r++) {
        notes[r] = (struct scene_note)IN_COLLECTIVE(MEMBERS, COLLECTIVE_NEEDS_ALL);
        notes[r].group.collectives = r;
        add_rank(&parts[r / SCENE_RANKS], r, &notes[r], 1);
    }
    const char *words = causes();
    cr_expect(strncmp(words, "t0 t0 ", 6) == 0 && words[strlen(words) - 1] == '?', "%s", words);
}

Test(waits, one_sided_calls_wait_for_a_target_or_a_lock_holder_that_computes)
{
    const struct scene_note flush = {FUNCTION_Win_flush, 2, {{1, PEER_TARGET}}};
    const struct scene_note in_mpi = {FUNCTION_Recv, 1};
    EXPECT_CAUSES("w1 -", flush, COMPUTING());
    EXPECT_CAUSES("t0 -", flush, {0, 3});
    EXPECT_CAUSES("t0 t1", flush, in_mpi);
    EXPECT_CAUSES("w2 t1 -", flush, in_mpi, {0, 1, {{1, PEER_LOCKED}}});
    EXPECT_CAUSES("t0 t1 -", flush, in_mpi, {0, 1, {{0, PEER_LOCKED}}});
}

Test(waits, a_rank_in_file_io_is_a_root_unless_it_waits_itself)
{
    struct scene_note collective = IN_COLLECTIVE(2, COLLECTIVE_NEEDS_SOME);
    collective.function = FUNCTION_File_write_all;
    EXPECT_CAUSES("w1 f", RECEIVING(1, 1), {FUNCTION_File_write, 1});
    EXPECT_CAUSES("f f", collective, collective);
    EXPECT_CAUSES("w1 -", collective, COMPUTING());
    EXPECT_CAUSES("f", {FUNCTION_Wait, 1, .flags = INSTANT_IN_FILE});
}

Test(waits, doubt_passes_along_a_chain_but_does_not_hide_a_known_wait)
{
    const struct scene_note partial = {FUNCTION_Waitall, 2, .flags = INSTANT_PARTIAL};
    struct scene_note also_late = RECEIVING(1, 1);
    also_late.flags = INSTANT_PARTIAL;
    EXPECT_CAUSES("? ?", RECEIVING(1, 1), partial);
    EXPECT_CAUSES("w1 -", also_late, COMPUTING());
    EXPECT_CAUSES("? -", RECEIVING(1, 5), {0, 1, {{0, PEER_UNCOUNTED, .sent = 4}}});
}

Test(waits, a_call_that_needs_a_missing_or_uncollected_rank_is_unclassified)
{
    const struct scene_note needy[] = {RECEIVING(2, 1), IN_COLLECTIVE(3, COLLECTIVE_NEEDS_ALL)};
    for (size_t i = 0; i < COUNT_OF(needy); i++) {
        STAGE(needy[i], COMPUTING(HAS_ENTERED(3, 5)));
        parts[0].world_size = 3;
        EXPECT_STAGED("? -");

        STAGE(needy[i], COMPUTING(HAS_ENTERED(3, 5)), COMPUTING());
        move_last_rank_to_another_node();
        EXPECT_STAGED("w2 - -");
        parts[1].unsampled = true;
        EXPECT_STAGED("? -");
    }
    EXPECT_CAUSES("? -", RECEIVING(99, 1), COMPUTING());
}

/* A rank that has ended has sent all that it will. */
Test(waits, a_peer_with_no_note_of_the_instant_is_unknown_only_if_its_sampling_stopped)
{
    const struct scene_note receiver[] = {RECEIVING(2, 1), {0}, {0}};
    const struct scene_note all_three[] = {{0}, {0}, {0}}, last_two[] = {{.id = 2}, {0}};
    parts[0] = (struct scene_part){"a"};
    part_count = 1;
    add_rank(parts, 0, receiver, 3);
    add_rank(parts, 1, all_three, 3);
    struct scene_rank *sender = add_rank(parts, 2, last_two, 2);
    EXPECT_STAGED("t0 - -");
    sender->has_stopped = true;
    EXPECT_STAGED("? - -");
}

Test(waits, ranks_with_no_instant_in_common_tell_nothing_of_each_other)
{
    EXPECT_CAUSES("? -", RECEIVING(1, 1), COMPUTING(.id = 1000));
}

static json_t *report_of_staged(void)
{
    return scene_report(parts, part_count, (struct report_request){.view = "all"});
}

static void expect_split(json_t *report, const char *path, double wait_s, double transfer_s,
                         double unclassified_s)
{
    EXPECT_NUMBER(at(report, path), "wait_s", wait_s);
    EXPECT_NUMBER(at(report, path), "transfer_s", transfer_s);
    EXPECT_NUMBER(at(report, path), "unclassified_s", unclassified_s);
}

static struct scene_note receiver[MOST_NOTES], sender[MOST_NOTES];

/* Rank 0 is in MPI_Recv for all of 10 s, and rank 1 has not yet sent at the first `late` instants.
 */
static struct scene_rank *stage_receives(size_t count, size_t late)
{
    for (size_t n = 0; n < count; n++) {
        receiver[n] = (struct scene_note)RECEIVING(1, 5);
        sender[n] = (struct scene_note)COMPUTING(HAS_SENT(0, n < late ? 4 : 5));
    }
    parts[0] = (struct scene_part){
        "a", RANKS({0, 0, 10, .function = FUNCTION_Recv, .notes = receiver, .note_count = count},
                   {1, 10, 0, .notes = sender, .note_count = count})};
    part_count = 1;
    return parts[0].ranks;
}

Test(waits, the_samples_share_the_measured_time_and_the_error_is_that_of_their_number)
{
    stage_receives(64, 16);
    json_t *report = report_of_staged();
    expect_split(report, "ranks.0", 2.5, 7.5, 0);
    expect_split(report, "functions.0", 2.5, 7.5, 0);
    EXPECT_NUMBER(report, "ranks.1.caused_wait_s", 2.5);
    EXPECT_NUMBER(report, "summary.wait_samples", 64);
    /* Two standard errors of a binomial share of 10 s, with one contrary draw, in the mean of two
     * ranks. */
    cr_expect_float_eq(number_at(report, "summary.wait_error_s"),
                       10 * sqrt(64 * 0.25 * 0.75 + 1) / 64, 0.001);
    json_decref(report);
}

Test(waits, each_function_has_its_own_time_whatever_its_share_of_the_samples)
{
    stage_receives(40, 20)->waitall_s = 6;
    for (size_t n = 0; n < 20; n++)
        receiver[n].function = FUNCTION_Waitall;
    json_t *report = report_of_staged();
    expect_split(report, "ranks.0", 6, 4, 0);
    EXPECT_TEXT(report, "functions.0.name", "MPI_Waitall");
    expect_split(report, "functions.0", 6, 0, 0);
    json_decref(report);
}

Test(waits, only_the_instants_that_the_sparsest_rank_keeps_are_used)
{
    struct scene_rank *ranks = stage_receives(MOST_NOTES, MOST_NOTES);
    ranks[1].threshold = INSTANT_STEPS;
    ranks[1].note_count = 0;
    for (uint64_t id = 1; id <= MOST_NOTES; id++)
        if (instant_rarity(id) >= INSTANT_STEPS)
            sender[ranks[1].note_count++].id = id;
    json_t *report = report_of_staged();
    EXPECT_NUMBER(report, "summary.wait_samples", (double)ranks[1].note_count);
    expect_split(report, "ranks.0", 10, 0, 0);
    json_decref(report);
}

Test(waits, a_live_run_is_sampled_up_to_the_oldest_record_of_a_node)
{
    struct scene_rank *ranks = stage_receives(10, 4);
    for (size_t n = 0; n < 10; n++) {
        receiver[n].age_s = sender[n].age_s = (double)n + 0.5;
        receiver[n].after_s = 0.1;
        sender[n].after_s = 0.05;
    }
    ranks[0].running = ranks[1].running = true;
    ranks[1].compute_s = 8;
    ranks[1].note_count = 8;
    move_last_rank_to_another_node();
    json_t *report = report_of_staged();
    EXPECT_NUMBER(report, "summary.wait_samples", 8);
    expect_split(report, "ranks.0", 5, 5, 0);
    json_decref(report);
}

Test(waits, nodes_whose_messages_arrive_before_they_are_sent_are_not_compared)
{
    for (uint64_t ahead = 1; ahead <= 3; ahead += 2) {
        stage_receives(16, 16);
        for (size_t n = 0; n < 16; n++)
            receiver[n].peers[0].received = 4 + ahead;
        move_last_rank_to_another_node();
        EXPECT_STAGED(ahead == 1 ? "w1 -" : "? -");
    }
}

Test(waits, a_slight_skew_between_nodes_breaks_no_wait)
{
    stage_receives(16, 16);
    for (size_t n = 0; n < 16; n++)
        sender[n].after_s = receiver[n].after_s + 64e-6;
    move_last_rank_to_another_node();
    json_t *report = report_of_staged();
    expect_split(report, "ranks.0", 10, 0, 0);
    EXPECT_NULL(report, "summary.clock_error_s");
    json_decref(report);
}

Test(waits, the_call_in_progress_is_unclassified)
{
    struct scene_rank *ranks = stage_receives(40, 40);
    ranks[0].running = ranks[1].running = true;
    ranks[0].in_call = FUNCTION_Recv;
    ranks[0].in_call_s = 3;
    json_t *report = report_of_staged();
    expect_split(report, "ranks.0", 7, 0, 3);
    json_decref(report);
}

Test(waits, the_main_threads_samples_do_not_stand_for_other_threads)
{
    struct scene_rank *ranks = stage_receives(64, 64);
    ranks[0].other_thread_calls = 5;
    ranks[0].other_thread_s = 30;
    json_t *report = report_of_staged();
    expect_split(report, "ranks.0", 10, 0, 0);
    EXPECT_NUMBER(report, "functions.0.time_s", 40);
    cr_expect_geq(number_at(report, "functions.0.wait_s"), 10);
    cr_expect_geq(number_at(report, "functions.0.unclassified_s"), 25);
    json_decref(report);
}

Test(waits, time_with_no_sample_in_it_is_unclassified_unless_its_function_cannot_wait)
{
    static const uint32_t functions[] = {FUNCTION_Recv, FUNCTION_Isend};
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        STAGE(COMPUTING(), RECEIVING(0, 1));
        parts[0].ranks[0].function = functions[i];
        json_t *report = report_of_staged();
        expect_split(report, "ranks.0", 0, i == 1, i == 0);
        json_decref(report);
    }
}

Test(waits, with_no_sample_the_split_is_null_and_has_a_reason)
{
    stage_receives(4, 4);
    parts[0].unsampled = true;
    json_t *report = report_of_staged();
    EXPECT_WORDS(report, "summary.wait_reason", "no sample");
    EXPECT_NULL(report, "summary.wait_s");
    EXPECT_NULL(report, "summary.wait_samples");
    EXPECT_NULL(report, "ranks.0.transfer_s");
    EXPECT_NULL(report, "ranks.1.caused_wait_s");
    EXPECT_NULL(report, "functions.0.wait_s");
    json_decref(report);
}

Test(waits, who_came_last_is_counted_over_all_calls_although_the_sample_favours_long_ones)
{
    /* Rank 0 waits for rank 1 in 5 calls of 1 s, and for rank 2 in 50 calls of 0.1 s. */
    stage_receives(20, 20);
    for (size_t n = 0; n < 20; n++) {
        receiver[n].peers[0].rank = 1 + n % 2;
        receiver[n].after_s = n % 2 ? 0.1 : 1;
        sender[n].after_s = 0.05;
    }
    add_rank(parts, 2, sender, 20);
    json_t *report = report_of_staged();
    EXPECT_NUMBER(report, "late_ranks.0.rank", 1);
    EXPECT_NUMBER(report, "late_ranks.0.caused_wait_s", 5);
    EXPECT_NUMBER(report, "late_ranks.0.last_pct", 100.0 * 5 / 55);
    json_decref(report);
}

#define TWO_ROWS(column, type, ...)     \
    .n_##column = 2, .column = (type[]) \
    {                                   \
        __VA_ARGS__                     \
    }
#define MESSAGE(name) PROTOBUF_C_MESSAGE_INIT(&wire__##name##__descriptor)

static Wire__Modules modules = {MESSAGE(modules), TWO_ROWS(path, char *, "/lib", "/app"),
                                TWO_ROWS(build_id, char *, "", "ab")};
static Wire__Sites sites = {MESSAGE(sites),
                            TWO_ROWS(function, uint32_t, FUNCTION_Recv, FUNCTION_Recv),
                            TWO_ROWS(module, int32_t, 1, 1), TWO_ROWS(offset, uint64_t, 16, 32)};
static Wire__Sizes sizes = {MESSAGE(sizes),
                            TWO_ROWS(function, uint32_t, FUNCTION_Recv, FUNCTION_Recv),
                            TWO_ROWS(size_class, uint32_t, 1, 2)};
static Wire__Communicators communicators = {MESSAGE(communicators), TWO_ROWS(id, uint64_t, 16, 32),
                                            TWO_ROWS(name, char *, "rows", "columns"),
                                            TWO_ROWS(size, uint32_t, 2, 2)};
static Wire__Breakdown six_and_four = {MESSAGE(breakdown),
                                       TWO_ROWS(key, uint32_t, 0, 1),
                                       TWO_ROWS(member, uint32_t, 0, 0),
                                       TWO_ROWS(calls, uint64_t, 5, 5),
                                       TWO_ROWS(time_ns, uint64_t, 6000000000, 4000000000),
                                       TWO_ROWS(bytes, uint64_t, 0, 0)};
static Wire__Breakdowns breakdowns = {MESSAGE(breakdowns), &six_and_four, &six_and_four,
                                      &six_and_four};

static void add_two_sites_and_communicators(Wire__Detail *detail)
{
    detail->modules = &modules;
    detail->sites = &sites;
    detail->sizes = &sizes;
    detail->communicators = &communicators;
    detail->breakdowns = &breakdowns;
}

Test(waits, sites_and_communicators_are_split_by_their_own_samples)
{
    stage_receives(40, 10);
    parts[0].amend = add_two_sites_and_communicators;
    for (size_t n = 0; n < 40; n++) {
        receiver[n].module = id_of_module("/app", "ab");
        receiver[n].communicator = receiver[n].offset = n < 20 ? 16 : 32;
    }
    json_t *report = report_of_staged();
    expect_split(report, "sites.0", 3, 3, 0);
    expect_split(report, "sites.1", 0, 4, 0);
    EXPECT_TEXT(report, "communicators.0.name", "rows");
    expect_split(report, "communicators.0", 3, 3, 0);
    expect_split(report, "communicators.1", 0, 4, 0);
    json_decref(report);
}

Test(waits, a_lag_of_over_half_the_counts_range_is_a_lag_if_so_many_receives_are_open)
{
    const uint32_t open = 200U << PEER_BACKLOG_SHIFT;
    EXPECT_CAUSES("w1 -", {FUNCTION_Waitall, 2, {{1, RECEIVES(LANE_0) | open, .received = 201}}},
                  COMPUTING(HAS_SENT(0, 1)));
    EXPECT_CAUSES("t0 -", RECEIVING(1, 201), COMPUTING(HAS_SENT(0, 1)));
}

Test(waits, a_receive_that_ends_with_its_senders_work_waited_whatever_the_counts_say)
{
    EXPECT_CAUSES("w1 -", RECEIVING(1, 5), {0, 1.9, HAS_SENT(0, 6)});
    EXPECT_CAUSES("t0 -", RECEIVING(1, 5), {0, 1.5, HAS_SENT(0, 6)});
}

Test(waits, the_parts_are_unknown_if_no_instant_fell_in_mpi)
{
    STAGE(COMPUTING(HAS_SENT(1, 1)), COMPUTING(HAS_SENT(0, 1)));
    json_t *report = report_of_staged();
    EXPECT_NULL(report, "summary.wait_s");
    EXPECT_NULL(report, "summary.transfer_s");
    EXPECT_WORDS(report, "summary.wait_reason", "too short");
    json_decref(report);
}

Test(waits, between_nodes_a_target_may_seem_to_come_just_after_the_call)
{
    const struct scene_note flush = {FUNCTION_Win_flush, 2, {{1, PEER_TARGET}}};
    EXPECT_CAUSES("t0 -", flush, {0, 2.1});
    move_last_rank_to_another_node();
    EXPECT_STAGED("w1 -");
}
