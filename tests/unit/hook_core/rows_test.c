#include "client/hook/segment/rows.h"

#include <criterion/criterion.h>

static struct segment_thread blocks[2];
static struct thread_rows first, second;

static struct segment_call_row *row_of(struct thread_rows *rows, enum function_id function)
{
    return rows_call_row(rows, (struct segment_call_key){.site.function = function}, rows->regions);
}

Test(rows, peers_past_the_table_share_a_row_and_the_totals_hold)
{
    enum { PEERS = 100000 };
    cr_assert_eq(rows_open(&first, blocks), 0);
    for (uint32_t i = 0; i < 2 * PEERS; i++)
        rows_add_message(rows_peer_row(&first, i % PEERS), 3);

    const struct segment_peer_row *other = &blocks->peers[4095];
    cr_assert(other[-1].peer == 4094 && other[-1].messages == 2);
    cr_assert_eq(other->peer, SEGMENT_PEER_OTHER);
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < blocks->activity.peer_rows_used; i++)
        bytes += blocks->peers[i].bytes;
    cr_assert_eq(bytes, 6UL * PEERS);
}

/* A tenth of the cost is that of a key which first comes when 20,000 cheap ones have. */
Test(rows, a_costly_key_that_comes_late_gets_a_row_with_most_of_its_cost)
{
    enum { CHEAP = 20000, COSTLY = CHEAP, STEPS = 2000000, COSTLY_STEPS = 2000 };
    cr_assert_eq(rows_open(&first, blocks), 0);
    uint64_t owed = 0;
    for (uint32_t step = 0; step < STEPS; step++) {
        const bool costly = step > STEPS / 10 && step % COSTLY_STEPS == 0;
        const uint32_t id = costly ? COSTLY : step % CHEAP, cost = costly ? COSTLY_STEPS / 9 : 1;
        const struct segment_call_key key = {
            .site = {.offset = id, .module = 1, .function = FUNCTION_Send}};
        rows_add_message(rows_peer_row(&first, id), cost);
        rows_count(&first, key, 0, (struct segment_totals){1, cost, cost, 0});
        owed += costly ? cost : 0;
    }
    cr_assert_gt(rows_peer_row(&first, COSTLY)->bytes, owed * 8 / 10);
    cr_assert_eq(rows_peer_row(&first, COSTLY)->peer, COSTLY);
    const struct segment_call_key key = {
        .site = {.offset = COSTLY, .module = 1, .function = FUNCTION_Send}};
    const uint64_t ticks = rows_call_row(&first, key, 0)->ticks;
    cr_assert(ticks > owed * 8 / 10 && ticks <= owed);
}

Test(rows, a_costly_key_earns_its_communicator_too)
{
    enum { CHEAP = 3500, CALLS = 100, COST = 1000 };
    cr_assert_eq(rows_open(&first, blocks), 0);
    struct segment_call_key key = {.site = {.module = 1, .function = FUNCTION_Send},
                                   .communicator = 1};
    for (key.site.offset = 0; key.site.offset < CHEAP; key.site.offset++)
        rows_count(&first, key, 0, (struct segment_totals){1, 1, 0, 0});
    for (int i = 0; i < CALLS; i++)
        rows_count(&first, key, 0, (struct segment_totals){1, COST, 0, 0});
    const struct segment_call_row *row = rows_call_row(&first, key, 0);
    cr_assert_eq(blocks->keys[row - blocks->calls].communicator, 1);
    cr_assert(row->calls == CALLS - 1 && rows_row_may_be_kept(&first, &row->ticks));
}

Test(rows, moving_twice_counts_once)
{
    cr_assert(rows_open(&first, &blocks[0]) == 0 && rows_open(&second, &blocks[1]) == 0);
    row_of(&first, FUNCTION_Recv)->calls = 1;
    row_of(&first, FUNCTION_Send)->calls = 2;
    row_of(&second, FUNCTION_Send)->calls = 5;
    rows_add_message(rows_peer_row(&second, 9), 100);
    rows_move(&first, &second);
    rows_move(&first, &second);
    cr_assert(blocks->calls[0].calls == 1 && blocks->calls[1].calls == 7);
    cr_assert(blocks->peers->peer == 9 && blocks->peers->bytes == 100);
}

Test(rows, regions_that_find_no_room_leave_the_plain_rows_whole)
{
    enum { ROWS = 4096 + SEGMENT_REGION_CALL_ROWS, SETS = ROWS + 1024 };
    cr_assert_eq(rows_open(&first, blocks), 0);
    for (uint32_t regions = 1; regions <= SETS; regions++) {
        first.regions = regions;
        row_of(&first, FUNCTION_Send)->calls++;
        rows_add_message(rows_peer_row(&first, 7), 3);
    }
    const struct segment_call_row *plain = &blocks->calls[ROWS];
    cr_assert(plain->regions == 0 && plain->calls == SETS - ROWS);
    cr_assert_eq(blocks->activity.regions_lacking_calls, 0x1fff);
    const struct segment_peer_row *peer = &blocks->peers[SEGMENT_REGION_PEER_ROWS];
    cr_assert(peer->regions == 0 && peer->peer == 7 &&
              peer->messages == SETS - SEGMENT_REGION_PEER_ROWS);
    cr_assert_eq(blocks->activity.regions_lacking_peers, 0x1fff);
}

Test(rows, keys_past_the_table_lose_their_communicator_and_then_their_site)
{
    enum { KEYS = 2 * SEGMENT_KEYED_CALL_ROWS };
    cr_assert_eq(rows_open(&first, blocks), 0);
    for (uint32_t i = 0; i < KEYS; i++) {
        const struct segment_call_key key = {
            .site = {.offset = i, .module = 1, .function = FUNCTION_Irecv},
            .communicator = 1,
            .size = 4,
            .late = i % 2};
        rows_count(&first, key, 0, (struct segment_totals){1, 10, 0, 8});
    }
    struct segment_totals sum = {0};
    uint32_t with_communicator = 0, with_site = 0;
    for (uint32_t i = 0; i < blocks->activity.call_rows_used; i++) {
        with_communicator += blocks->keys[i].communicator;
        with_site += blocks->keys[i].site.module;
        sum.calls += blocks->keys[i].late ? 0 : blocks->calls[i].calls;
        sum.ticks += blocks->keys[i].late ? 0 : blocks->calls[i].ticks;
        sum.received_bytes += blocks->calls[i].received_bytes;
    }
    cr_assert(with_communicator > 3072 && with_communicator < 3072 + 64 &&
              blocks->activity.lacks_keys);
    cr_assert(with_site > 4096 && with_site < 4096 + 128);
    cr_assert(sum.calls == KEYS / 2 && sum.ticks == 5UL * KEYS && sum.received_bytes == 8UL * KEYS);
    cr_assert_arr_eq(&sum, &blocks->activity.totals, sizeof sum);
}
