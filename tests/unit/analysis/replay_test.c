/* Traces whose waits and causes are known by construction. */
#include "aggregatord/analysis/replay/replay.h"
#include "common/array.h"
#include "common/hash.h"
#include "common/saturating.h"
#include "proto/function.h"

#include <criterion/criterion.h>
#include <string.h>

enum { RANKS = 8, BLOCK = 16, LARGE = 1 << 20, BOTH = TRACE_BEGINS | TRACE_ENDS };

#define US 1000.0
#define MS 1e6

static struct tape {
    struct trace_event *events;
    size_t count;
    double ahead_ns, drift; /* of its clock */
    uint32_t part;
    uint32_t thread; /* if not 0, it belongs to the rank so many tapes before */
} tapes[RANKS];
static uint32_t world, unreadable_block;
static uint64_t entropy;

static int draw(double below)
{
    return (int)fmod((double)((entropy = hash_mix_word(entropy, 1)) >> 11), below);
}

/* Times count from the return of MPI_Init. */
static struct trace_event *call(int rank, int function, int operation, int flags, int peer,
                                double start_ns, double end_ns)
{
    struct tape *tape = &tapes[rank];
    cr_assert(ARRAY_RESERVE(tape->events, tape->count, 1));
    tape->events[tape->count] = (struct trace_event){
        .shape = {7, world, 0, 0, peer, operation == TRACE_COLLECTIVE ? function : 0, function,
                  operation, flags},
        .start_ns = (uint64_t)(1e9 + tape->ahead_ns + start_ns * (1 + tape->drift)),
        .end_ns = (uint64_t)(1e9 + tape->ahead_ns + end_ns * (1 + tape->drift))};
    return &tape->events[tape->count++];
}

static void start(uint32_t ranks)
{
    world = ranks;
    for (uint32_t r = 0; r < ranks; r++) {
        tapes[r].count = 0;
        call((int)r, FUNCTION_Init, TRACE_OTHER, 0, TRACE_UNKNOWN, -MS, 0);
    }
}

static void finish(double ns)
{
    for (uint32_t r = 0; r < world; r++)
        call((int)r, FUNCTION_Finalize, TRACE_OTHER, 0, TRACE_UNKNOWN, ns, ns + MS);
}

static struct trace_event *send(int from, int to, uint64_t bytes, double start_ns, double end_ns)
{
    struct trace_event *event = call(from, FUNCTION_Send, TRACE_SEND, BOTH, to, start_ns, end_ns);
    event->sent_bytes = bytes;
    return event;
}

static struct trace_event *receive(int to, int from, uint64_t bytes, double start_ns, double end_ns)
{
    struct trace_event *event =
        call(to, FUNCTION_Recv, TRACE_RECEIVE, BOTH, from, start_ns, end_ns);
    event->received_bytes = bytes;
    return event;
}

static struct trace_event *with_request(struct trace_event *event, int function, int flags,
                                        uint32_t request)
{
    event->shape.function = function;
    event->shape.flags = flags;
    event->request = request;
    return event;
}

static int read_block(void *context, size_t stream, uint32_t index, struct trace_block *block,
                      struct error *err)
{
    (void)context;
    if (stream == 0 && index && index == unreadable_block)
        return error_set(err, "damaged");
    const size_t first = (size_t)index * BLOCK, count = min_u64(tapes[stream].count - first, BLOCK);
    struct trace_event *events = realloc(block->events, BLOCK * sizeof *events);
    memcpy(events, tapes[stream].events + first, count * sizeof *events);
    *block = (struct trace_block){first, 1000000000, 0, events, count};
    return 0;
}

static int check_message(void *count, const struct replayed_message *message, struct error *err)
{
    (void)err;
    ++*(uint64_t *)count;
    return message->sent.ns <= message->received.ns
               ? 0
               : error_set(err, "it arrived before it was sent");
}

static struct replayed *result;
static uint64_t visited;

static const struct replayed_totals *replay(struct replay_options options)
{
    struct trace_stream streams[RANKS];
    for (uint32_t r = 0; r < world; r++)
        streams[r] = (struct trace_stream){tapes[r].part, "node", r - tapes[r].thread,
                                           tapes[r].thread, (tapes[r].count + BLOCK - 1) / BLOCK};
    struct error err;
    visited = 0;
    replayed_destroy(result);
    result =
        replay_run(&(struct trace_source){world, streams, world, .read = read_block}, &options,
                   &(struct replay_visitor){.message = check_message, .context = &visited}, &err);
    cr_assert(result, "%s", err.text);
    return &result->totals;
}

#define REPLAY(...) replay((struct replay_options){.until_ns = 0, __VA_ARGS__})
#define EXPECT_MS(seconds, ms)                                                               \
    cr_expect_float_eq((seconds)*1e3, ms, 1e-2, #seconds " is %g ms, not %g", (seconds)*1e3, \
                       (double)(ms))

/* The simulator: one list of meetings, which each rank passes in order. */
enum { MEETINGS = 300 };
static struct meeting {
    double came_ns[RANKS], left_ns[RANKS]; /* 0 for a rank that takes no part */
    int unhindered;                        /* an eager sender, or -1 */
} meetings[MEETINGS];
static uint64_t messages;

static void simulate_message(struct meeting *meeting, const double *now_ns)
{
    const int from = draw(world), to = (int)fmod(from + 1 + draw(world - 1), world), tag = draw(3);
    const bool is_eager = draw(2);
    const double sent_ns = meeting->came_ns[from] = now_ns[from] + 2 * US + draw(5 * MS);
    const double posted_ns = meeting->came_ns[to] = now_ns[to] + 2 * US + draw(5 * MS);
    const double done_ns = fmax(sent_ns, posted_ns) + 2 * US + (is_eager ? 0 : draw(MS));
    meeting->left_ns[from] = is_eager ? sent_ns + 1 : done_ns;
    meeting->left_ns[to] = done_ns;
    meeting->unhindered = is_eager ? from : -1;
    send(from, to, is_eager ? 8 : LARGE, sent_ns, meeting->left_ns[from])->shape.tag = tag;
    const bool is_wild = draw(2);
    if (is_wild)
        with_request(receive(to, TRACE_ANY, 0, posted_ns, posted_ns), FUNCTION_Irecv, TRACE_BEGINS,
                     5)
            ->shape.tag = TRACE_ANY;
    struct trace_event *end = receive(to, from, is_eager ? 8 : LARGE, posted_ns, done_ns);
    end->shape.tag = tag;
    if (is_wild)
        with_request(end, FUNCTION_Wait, TRACE_ENDS, 5);
    messages++;
}

static void simulate_allreduce(struct meeting *meeting, const double *now_ns)
{
    double last_ns = 0;
    for (uint32_t r = 0; r < world; r++)
        last_ns = fmax(last_ns, meeting->came_ns[r] = now_ns[r] + 2 * US + draw(5 * MS));
    for (uint32_t r = 0; r < world; r++)
        call((int)r, FUNCTION_Allreduce, TRACE_COLLECTIVE, BOTH, TRACE_NOBODY, meeting->came_ns[r],
             meeting->left_ns[r] = last_ns + 5 * US)
            ->received_bytes = 8;
}

static double simulate(uint64_t seed)
{
    double now_ns[RANKS] = {0}, end_ns = 0;
    entropy = seed;
    messages = 0;
    start(2 + draw(RANKS - 1));
    for (struct meeting *meeting = meetings; meeting < meetings + MEETINGS; meeting++) {
        *meeting = (struct meeting){.unhindered = -1};
        (draw(8) ? simulate_message : simulate_allreduce)(meeting, now_ns);
        for (uint32_t r = 0; r < world; r++)
            end_ns = fmax(end_ns, now_ns[r] = fmax(now_ns[r], meeting->left_ns[r]));
    }
    finish(end_ns + US);
    return end_ns;
}

enum { MOVING = -1 };

/* The definition, at one instant: the rank itself if it computes, else whom it waits for. */
static int cause_at(int rank, double ns)
{
    const struct meeting *in = meetings;
    while (in < meetings + MEETINGS && !(in->came_ns[rank] <= ns && ns < in->left_ns[rank]))
        in++;
    if (in == meetings + MEETINGS)
        return rank;
    int cause = MOVING;
    double latest_ns = ns;
    for (int other = 0; other < (int)world && in->unhindered != rank; other++)
        if (in->came_ns[other] > latest_ns && cause_at(other, ns) != MOVING) {
            cause = cause_at(other, ns);
            latest_ns = in->came_ns[other];
        }
    return cause;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void expect_the_definition(double within_s, bool of_causes)
{
    static double edges_ns[2 * MEETINGS * RANKS];
    size_t count = 0;
    for (size_t m = 0; m < MEETINGS; m++)
        for (uint32_t r = 0; r < world; r++) {
            edges_ns[count++] = meetings[m].came_ns[r];
            edges_ns[count++] = meetings[m].left_ns[r];
        }
    qsort(edges_ns, count, sizeof *edges_ns, ascending);
    double wait_s[RANKS] = {0}, transfer_s[RANKS] = {0}, caused_s[RANKS] = {0};
    for (size_t e = 1; e < count; e++)
        for (int r = 0; r < (int)world && edges_ns[e] > edges_ns[e - 1]; r++) {
            const int cause = cause_at(r, edges_ns[e - 1]);
            const double time_s = (edges_ns[e] - edges_ns[e - 1]) / 1e9;
            transfer_s[r] += cause == MOVING ? time_s : 0;
            if (cause != MOVING && cause != r) {
                wait_s[r] += time_s;
                caused_s[cause] += time_s;
            }
        }
    for (uint32_t r = 0; r < world; r++) {
        const struct replayed_rank *rank = &result->ranks[r];
        cr_assert_float_eq(rank->split.wait_s, wait_s[r], within_s,
                           "rank %u of %u waits %g, not %g", r, world, rank->split.wait_s,
                           wait_s[r]);
        cr_assert_float_eq(rank->split.transfer_s, transfer_s[r], within_s);
        cr_assert(!of_causes || fabs(rank->caused_wait_s - caused_s[r]) < within_s, "%g, not %g",
                  rank->caused_wait_s, caused_s[r]);
    }
    cr_assert_eq(result->totals.matched_messages, messages);
    cr_assert_eq(visited, messages);
}

Test(replay, random_programs_wait_for_whom_the_definition_says)
{
    for (uint64_t seed = 1; seed <= 20; seed++) {
        simulate(seed);
        cr_assert_eq(REPLAY()->split.unclassified_s, 0);
        expect_the_definition(1e-6, true);
    }
}

Test(replay, clocks_10_ms_apart_that_drift_do_no_harm)
{
    for (uint64_t seed = 1; seed <= 20; seed++) {
        for (uint32_t r = 0; r < RANKS; r++) {
            tapes[r].part = r % 3;
            tapes[r].ahead_ns = r % 3 == 1 ? 10 * MS : r % 3 == 2 ? -10 * MS : 0;
            tapes[r].drift = r % 3 * 1e-4;
        }
        const double wall_s = simulate(seed) / 1e9;
        REPLAY();
        expect_the_definition(0.002 * wall_s, false);
    }
}

static void exchange_with(int rank, int source, bool is_empty, double start_ns, double end_ns)
{
    call(rank, FUNCTION_Neighbor_alltoallv, TRACE_COLLECTIVE, BOTH, TRACE_NOBODY, start_ns, end_ns);
    call(rank, FUNCTION_Neighbor_alltoallv, TRACE_NEIGHBOUR, TRACE_SAME_CALL, source, start_ns,
         end_ns)
        ->number = !is_empty;
}

/* With the ranks before and after it in a chain of three. */
static void exchange_in_chain(int rank, bool is_collective, double start_ns, double end_ns)
{
    const int first = rank == 1 ? 0 : 1, last = rank == 1 ? 2 : 1;
    if (is_collective)
        call(rank, FUNCTION_Neighbor_alltoallv, TRACE_COLLECTIVE, BOTH, TRACE_NOBODY, start_ns,
             end_ns);
    for (int peer = first; peer <= last; peer += 2) {
        if (is_collective) {
            call(rank, FUNCTION_Neighbor_alltoallv, TRACE_NEIGHBOUR, TRACE_SAME_CALL, peer,
                 start_ns, end_ns)
                ->number = 1;
            continue;
        }
        with_request(receive(rank, peer, 0, start_ns, start_ns), FUNCTION_Irecv, TRACE_BEGINS,
                     1 + peer);
        send(rank, peer, 8, start_ns, start_ns);
    }
    for (int peer = first; peer <= last && !is_collective; peer += 2)
        with_request(receive(rank, peer, 8, start_ns, end_ns), FUNCTION_Waitall,
                     TRACE_ENDS | (peer == first ? 0 : TRACE_SAME_CALL), 1 + peer);
}

/* In each of 20 steps rank 0 is 4 ms late for rank 1, which is as late for rank 2. */
static void replay_chain(bool is_collective, double step_ns, double finish_ns)
{
    start(3);
    for (int step = 1; step <= 20; step++) {
        const double at_ns = step_ns * step;
        exchange_in_chain(0, is_collective, at_ns + 8 * MS, at_ns + 8 * MS + US);
        exchange_in_chain(1, is_collective, at_ns + 4 * MS, at_ns + 8 * MS + US);
        exchange_in_chain(2, is_collective, at_ns, at_ns + 4 * MS + US);
    }
    finish(finish_ns);
    REPLAY();
}

/* Rank 2's clock is 3 ms off where rank 0 shares the node of rank 1. */
Test(replay, a_wait_for_one_sender_does_not_move_the_clock_of_another)
{
    for (int variant = 0; variant < 4; variant++) {
        const bool is_collective = variant & 1, shares_node = variant & 2;
        tapes[1].part = !shares_node;
        tapes[2].part = 2;
        tapes[2].ahead_ns = shares_node ? 3 * MS : 0;
        replay_chain(is_collective, 20 * MS, 500 * MS);
        for (int rank = 1; rank <= 2; rank++)
            cr_expect_float_eq(result->ranks[rank].split.wait_s, 20 * 0.004, 1e-3,
                               "variant %d, rank %d: %g", variant, rank,
                               result->ranks[rank].split.wait_s);
    }
}

/* By its clock the early rank 2 sends after the late rank 0. */
Test(replay, a_sender_whose_clock_is_ahead_does_not_pass_for_the_last)
{
    tapes[1].part = 1;
    tapes[2].part = 2;
    tapes[2].ahead_ns = 12 * MS;
    replay_chain(true, 40 * MS, 900 * MS);
    cr_expect_float_eq(result->ranks[1].split.wait_s, 20 * 0.004, 1e-3, "%g",
                       result->ranks[1].split.wait_s);
}

/* Rank 1 is 4 ms late, and by its clock it is on time. A source that sends nothing bounds nothing.
 */
Test(replay, neighbourhood_collectives_alone_line_up_the_clocks)
{
    tapes[1].part = 1;
    tapes[1].ahead_ns = -4 * MS;
    start(2);
    for (int step = 1; step <= 20; step++) {
        const double at_ns = 20 * MS * step;
        exchange_with(0, 1, false, at_ns, at_ns + 4 * MS + US);
        exchange_with(1, 0, false, at_ns + 4 * MS, at_ns + 4 * MS + US);
        exchange_with(0, 1, true, at_ns + 5 * MS, at_ns + 5 * MS + US);
        exchange_with(1, 0, true, at_ns + 12 * MS, at_ns + 12 * MS + US);
    }
    finish(500 * MS);
    REPLAY();
    cr_expect_float_eq(result->ranks[0].split.wait_s, 20 * 0.004, 1e-3, "%g",
                       result->ranks[0].split.wait_s);
    cr_expect_float_eq(result->ranks[1].split.wait_s, 0, 1e-3);
}

Test(replay, a_forged_trace_is_replayed_to_its_end)
{
    for (uint64_t seed = 1; seed <= 150; seed++) {
        simulate(seed);
        for (uint32_t change = draw(2000); change > 0; change--) {
            struct tape *tape = &tapes[draw(world)];
            struct trace_event *event = &tape->events[draw((double)tape->count)];
            switch (draw(8)) {
            case 0:
                event->shape.operation = draw(TRACE_OPERATION_COUNT);
                break;
            case 1:
                event->shape.flags = draw(256);
                break;
            case 2:
                event->shape.peer = (int)draw(12) - 3;
                break;
            case 3:
                event->shape.function = draw(FUNCTION_COUNT + 2);
                break;
            case 4:
                event->request = draw(6);
                break;
            case 5:
                event->number = draw(4);
                break;
            case 6:
                event->shape.members = draw(10);
                break;
            default:
                tape->part = draw(2);
                event->mpi_ns = draw(MS);
            }
        }
        unreadable_block = draw(8);
        const struct time_split split =
            REPLAY(.held_events = 1 + draw(200), .exact_work = 1)->split;
        cr_assert(time_split_sum(split) > 0 &&
                  time_split_sum(split) <= world * (double)result->totals.span_ns / 1e9);
    }
}

Test(replay, waiting_behind_another_pairs_slow_link_is_transfer)
{
    start(3);
    send(0, 1, LARGE, 0, 50 * MS);
    receive(1, 0, LARGE, 0, 50 * MS);
    send(1, 2, 8, 60 * MS, 60 * MS);
    receive(2, 1, 8, 0, 60 * MS);
    finish(70 * MS);
    REPLAY();
    EXPECT_MS(result->ranks[2].split.transfer_s, 50);
    EXPECT_MS(result->ranks[1].caused_wait_s, 10);
    cr_assert(result->peers[1].rank == 1 && result->peers[1].peer == 0);
    EXPECT_MS(result->peers[1].held_up_s, 50);
    EXPECT_MS(REPLAY(.last_ns = 16 * MS)->split.wait_s, 5);
    cr_expect(result->totals.matched_messages == 1 && result->totals.events == 5);
}

Test(replay, a_peer_that_has_posted_and_makes_no_progress_is_waited_for_only_if_it_was_needed)
{
    for (int back_ms = 30; back_ms <= 50; back_ms += 20) {
        start(2);
        with_request(send(0, 1, LARGE, 0, 0), FUNCTION_Isend, TRACE_BEGINS, 1);
        call(0, FUNCTION_Wait, TRACE_OTHER, TRACE_ENDS, TRACE_UNKNOWN, back_ms * MS, 50 * MS)
            ->request = 1;
        receive(1, 0, LARGE, 0, 40 * MS);
        finish(60 * MS);
        EXPECT_MS(REPLAY()->split.wait_s, back_ms == 30 ? 30 : 0);
    }
}

Test(replay,
     a_receive_posted_for_the_whole_run_takes_the_first_message_and_a_blocked_rank_its_cause)
{
    enum { COUNT = 50000 };
    start(3);
    with_request(receive(1, TRACE_ANY, 0, 0, 0), FUNCTION_Irecv, TRACE_BEGINS, 1);
    send(0, 1, 99, 0, 0);
    for (int i = 1; i <= COUNT; i++) {
        send(0, 1, i % 50, i * US, i * US);
        receive(1, 0, i % 50, i * US, i * US);
    }
    with_request(receive(1, 0, 99, 51 * MS, 51 * MS), FUNCTION_Wait, TRACE_ENDS, 1);
    for (int r = 0; r < 3; r++)
        call(r, FUNCTION_Barrier, TRACE_COLLECTIVE, BOTH, TRACE_NOBODY, r == 2 ? 0 : 51 * MS,
             51 * MS);
    finish(52 * MS);
    cr_expect_eq(REPLAY(.held_events = 100)->matched_messages, COUNT + 1);
    EXPECT_MS(result->ranks[2].split.wait_s, 51);
}

Test(replay, after_a_gap_only_equal_numbers_pair)
{
    start(2);
    call(1, 0, TRACE_GAP, 0, TRACE_UNKNOWN, 0, 15 * MS);
    for (int i = 1; i <= 4; i++)
        send(0, 1, 8, i * 10 * MS, i * 10 * MS)->number = i;
    receive(1, 0, 8, 15 * MS, 20 * MS)->number = 0;
    receive(1, 0, 8, 22 * MS, 30 * MS)->number = 3;
    receive(1, 0, 8, 33 * MS, 40 * MS)->number = 0;
    finish(50 * MS);
    const struct replayed_totals *totals = REPLAY();
    cr_expect(totals->matched_messages == 2 && totals->unmatched_sends == 2 &&
              totals->unmatched_receives == 1);
    cr_expect_eq(totals->unreceived_messages, 0);
    EXPECT_MS(totals->split.wait_s, 15);
    EXPECT_MS(totals->split.unclassified_s, 5);
}

Test(replay, messages_are_never_received_only_if_the_receiver_is_traced_to_its_end)
{
    enum { COUNT = 200000 };
    start(2);
    for (int i = 0; i < COUNT; i++)
        send(0, 1, 8, i * US, i * US);
    receive(1, 0, 8, 300 * MS, 300 * MS);
    cr_expect_eq(REPLAY()->unreceived_messages, 0);
    finish(400 * MS);
    cr_expect_eq(REPLAY()->unreceived_messages, COUNT - 1);
    cr_expect_eq(result->unreceived[0].bytes, UINT64_C(8) * (COUNT - 1));
}

static void stay(struct trace_event *event)
{
    event->shape.flags = TRACE_BEGINS | TRACE_UNFINISHED;
    if (event->shape.operation != TRACE_COLLECTIVE)
        event->shape.tag = TRACE_UNKNOWN;
}

Test(replay, a_hung_collective_blames_no_rank_that_has_since_entered_mpi)
{
    start(3);
    stay(receive(1, 0, 0, 1 * MS, 100 * MS));
    stay(call(2, FUNCTION_Barrier, TRACE_COLLECTIVE, BOTH, TRACE_NOBODY, 2 * MS, 100 * MS));
    call(0, FUNCTION_Type_commit, TRACE_OTHER, 0, TRACE_UNKNOWN, 1 * MS, 3 * MS);
    stay(receive(0, 1, 0, 4 * MS, 100 * MS));
    REPLAY();
    EXPECT_MS(result->ranks[0].caused_wait_s, 2); /* both others, from 3 to 4 ms */
}

Test(replay, a_call_that_was_written_while_it_lasted_is_one_call)
{
    start(2);
    for (int i = 0; i < BLOCK; i++) { /* with the cut at each place in a block */
        const double ns = i * 10 * MS;
        stay(receive(0, 1, 0, ns, ns + 3 * MS));
        call(0, 0, TRACE_GAP, 0, TRACE_UNKNOWN, ns + 3 * MS, ns + 3 * MS)->shape.tag =
            TRACE_GAP_UNTRACED;
        receive(0, 1, 8, ns + 3 * MS, ns + 5 * MS);
        send(1, 0, 8, ns + 5 * MS, ns + 5 * MS);
    }
    stay(receive(0, 1, 0, 200 * MS, 203 * MS));
    call(0, 0, TRACE_GAP, 0, TRACE_UNKNOWN, 203 * MS, 203 * MS)->shape.tag = TRACE_GAP_UNTRACED;
    const struct replayed_totals *totals = REPLAY();
    cr_expect_eq(totals->matched_messages, BLOCK);
    cr_expect_eq(totals->calls, 2 * BLOCK + 3);
    cr_expect_eq(totals->gaps[TRACE_GAP_UNTRACED], 1);
    EXPECT_MS(result->ranks[1].caused_wait_s, 5 * BLOCK);
}

Test(replay, the_wait_of_a_listening_thread_is_kept_apart)
{
    start(3);
    tapes[2].thread = 1;
    send(0, 1, 8, 10 * MS, 10 * MS);
    receive(1, 0, 8, 7 * MS, 10 * MS);
    send(0, 1, 8, 50 * MS, 50 * MS)->shape.tag = 9;
    receive(2, 0, 8, 0, 50 * MS)->shape.tag = 9;
    finish(60 * MS);
    REPLAY();
    EXPECT_MS(result->ranks[0].caused_wait_s, 53);
    EXPECT_MS(result->ranks[0].main_caused_s, 3);
    EXPECT_MS(result->ranks[1].split.wait_s, 3);
    cr_expect_eq(result->ranks[0].caused_calls, 1);
}

Test(replay, a_lock_waits_for_its_holder_and_a_deadlock_has_no_cause)
{
    start(3);
    call(0, FUNCTION_Win_lock, TRACE_LOCK, BOTH, 2, 0, 0)->shape.tag = 1;
    call(0, FUNCTION_Win_unlock, TRACE_UNLOCK, BOTH, 2, 20 * MS, 20 * MS);
    call(1, FUNCTION_Win_lock, TRACE_LOCK, BOTH, 2, 5 * MS, 21 * MS)->shape.tag = 1;
    finish(30 * MS);
    EXPECT_MS(REPLAY()->split.wait_s, 15);
    EXPECT_MS(result->ranks[0].caused_wait_s, 15);
    start(2);
    for (int r = 0; r < 2; r++)
        stay(receive(r, 1 - r, 0, 0, 9 * MS));
    EXPECT_MS(REPLAY()->split.wait_s, 18);
    EXPECT_MS(result->ranks[0].caused_wait_s + result->ranks[1].caused_wait_s, 0);
}

Test(replay, a_files_collective_waits_for_its_members_and_then_is_file_time)
{
    start(3);
    call(0, FUNCTION_File_write_all, TRACE_COLLECTIVE, BOTH, TRACE_NOBODY, 0, 50 * MS);
    with_request(send(1, 2, LARGE, 0, 0), FUNCTION_Isend, TRACE_BEGINS, 1);
    call(1, FUNCTION_File_write_all, TRACE_COLLECTIVE, BOTH, TRACE_NOBODY, 0, 50 * MS);
    call(1, FUNCTION_Wait, TRACE_OTHER, TRACE_ENDS, TRACE_UNKNOWN, 50 * MS, 50 * MS)->request = 1;
    receive(2, 1, LARGE, 10 * MS, 15 * MS);
    call(2, FUNCTION_File_write_all, TRACE_COLLECTIVE, BOTH, TRACE_NOBODY, 30 * MS, 50 * MS);
    finish(60 * MS);
    REPLAY();
    EXPECT_MS(result->ranks[0].split.wait_s, 25);
    EXPECT_MS(result->ranks[0].split.transfer_s, 5);
    EXPECT_MS(result->ranks[2].caused_wait_s, 50);
    EXPECT_MS(result->totals.split.file_s, 60);
}

Test(replay, a_split_collective_waits_in_whichever_call_blocks)
{
    for (int begun_ms = 0; begun_ms <= 40; begun_ms += 40) {
        start(2);
        for (int r = 0; r < 2; r++) {
            const double until_ns = (r ? 31 : begun_ms) * MS;
            call(r, FUNCTION_File_write_all_begin, TRACE_COLLECTIVE, TRACE_BEGINS, TRACE_NOBODY,
                 r * 30 * MS, until_ns)
                ->request = 1;
            call(r, FUNCTION_File_write_all_end, TRACE_FILE, TRACE_ENDS, TRACE_UNKNOWN,
                 r ? 35 * MS : until_ns, 40 * MS)
                ->request = 1;
        }
        finish(60 * MS);
        EXPECT_MS(REPLAY()->split.wait_s, 30);
        EXPECT_MS(result->ranks[0].split.file_s, 10);
    }
}

static void stay_in_wait(int rank, int peer, double start_ns, double end_ns)
{
    call(rank, FUNCTION_Wait, TRACE_OTHER, TRACE_UNFINISHED, peer, start_ns, end_ns)->shape.tag =
        TRACE_UNKNOWN;
}

Test(replay, a_call_that_never_returns_waits_unless_its_message_may_be_moving)
{
    for (int tried = 0; tried < 4; tried++) {
        start(2);
        with_request(receive(0, 1, 0, 0, 0), FUNCTION_Irecv, TRACE_BEGINS, 1);
        stay_in_wait(0, 1, 0, 50 * MS);
        if (tried == 0)
            stay(receive(1, TRACE_ANY, 0, 10 * MS, 50 * MS));
        if (tried == 1)
            stay(send(1, 0, 0, 10 * MS, 50 * MS));
        if (tried >= 2) {
            with_request(send(1, 0, tried == 2 ? 8 : LARGE, 10 * MS, 10 * MS), FUNCTION_Isend,
                         TRACE_BEGINS, 1)
                ->shape.tag = 5;
            stay_in_wait(1, 0, 10 * MS, 50 * MS);
        }
        EXPECT_MS(REPLAY()->split.wait_s, tried % 2 ? 10 : 90);
        EXPECT_MS(result->totals.split.unclassified_s, tried % 2 ? 80 : 0);
        EXPECT_MS(result->ranks[1].caused_wait_s, 10);
    }
}

Test(replay, a_rank_whose_probes_find_nothing_is_waited_for)
{
    start(3);
    receive(0, 1, 8, 0, 30 * MS);
    call(1, FUNCTION_Iprobe, TRACE_POLLS, 0, TRACE_ANY, 0, 30 * MS)->mpi_ns = (uint64_t)(30 * MS);
    send(1, 0, 8, 30 * MS, 30 * MS);
    finish(40 * MS);
    tapes[2].count--;
    call(2, FUNCTION_Iprobe, TRACE_POLLS, 0, 1, 0, 40 * MS)->mpi_ns = (uint64_t)(40 * MS);
    REPLAY();
    EXPECT_MS(result->ranks[0].split.wait_s, 30);
    EXPECT_MS(result->ranks[2].split.wait_s, 40);
    EXPECT_MS(result->ranks[1].caused_wait_s, 70);
}

Test(replay, a_flush_waits_until_its_passive_targets_enter_mpi)
{
    for (int target = TRACE_ANY; target <= 1; target += 1 - TRACE_ANY) {
        start(2);
        call(0, FUNCTION_Put, TRACE_PUT, BOTH, 1, 0, 0);
        call(0, FUNCTION_Win_flush, TRACE_FLUSH, BOTH, target, 0, 25 * MS);
        call(1, FUNCTION_Type_commit, TRACE_OTHER, 0, TRACE_UNKNOWN, 20 * MS, 25 * MS);
        call(0, FUNCTION_Put, TRACE_PUT, BOTH, 1, 30 * MS, 30 * MS);
        call(0, FUNCTION_Win_flush, TRACE_FLUSH, BOTH, target, 30 * MS, 33 * MS); /* unaided */
        finish(40 * MS);
        EXPECT_MS(REPLAY()->split.wait_s, 20);
        EXPECT_MS(result->ranks[1].caused_wait_s, 20);
        EXPECT_MS(result->ranks[0].split.transfer_s, 8);
    }
}
