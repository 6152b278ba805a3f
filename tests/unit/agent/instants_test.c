/* Whatever a rank's table of instants holds, the record passes the aggregator's check. */
#include "node.h"
#include "proto/function.h"

#include <criterion/criterion.h>

TestSuite(instants, .init = node_start, .fini = node_stop, .timeout = 300);

/* Two rows that share a peer and a group, and one with a peer of its own. */
static struct segment_instants *offer_three_rows(void)
{
    const struct forged rank = forge(0, 2, NS_PER_S);
    struct segment_instants *table = &rank.segment->instants;
    table->head = (struct segment_instants_head){.threshold = 6, .rows_used = 3, .entries_used = 3};
    table->rows[0] = (struct segment_instant){.id = 10, .flags = INSTANT_AS_NEXT};
    table->rows[1] = (struct segment_instant){.id = 14, .peers = 1, .groups = 1};
    table->rows[2] =
        (struct segment_instant){.id = 15,
                                 .site_word = (union segment_site){.function = FUNCTION_Recv}.word,
                                 .flags = INSTANT_IN_MPI,
                                 .peers = 1};
    table->entries[0].peer = (struct segment_instant_peer){.rank = 1, .sent = 20};
    table->entries[1].group = (struct segment_instant_group){.id = 9, .members = 2};
    table->entries[2].peer = (struct segment_instant_peer){.rank = 1, .sent = 21};
    node_offer(rank.fd);
    return table;
}

Test(instants, a_sound_table_is_sent_as_it_is)
{
    offer_three_rows();
    const Wire__Detail *detail = node_detail_now()->detail;
    cr_assert(detail->instant_ranks->threshold[0] == 6 && !detail->instant_ranks->has_stopped[0]);
    cr_assert_eq(detail->instants->n_member, 3);
    cr_assert_arr_eq(detail->instants->id_step, ((int64_t[]){10, 4, 1}), 3 * sizeof(int64_t));
    cr_assert_eq(detail->instants->function[2], FUNCTION_Recv);
    cr_assert(detail->instant_peers->n_rank == 2 && detail->instant_peers->sent[1] == 21);
    cr_assert(detail->instant_groups->n_id == 1 && detail->instant_groups->id[0] == 9);
}

Test(instants, rows_and_entries_that_lack_each_other_are_left_out)
{
    static const struct {
        uint32_t rows_used, entries_used;
        size_t rows, peers;
    } cases[] = {{3, 2, 2, 1}, {2, 3, 2, 1}, {3, 1, 0, 0}, {1, 3, 0, 0}};
    struct segment_instants *table = offer_three_rows();
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        table->head.rows_used = cases[i].rows_used;
        table->head.entries_used = cases[i].entries_used;
        const Wire__Detail *detail = node_detail_now()->detail;
        cr_expect_eq(detail->instants->n_member, cases[i].rows, "case %zu", i);
        cr_expect_eq(detail->instant_peers->n_rank, cases[i].peers, "case %zu", i);
    }
}

Test(instants, the_table_ends_at_a_row_with_more_peers_or_groups_than_the_hook_lists)
{
    struct segment_instants *table = offer_three_rows();
    table->head.entries_used = 200;
    table->rows[2].peers = INSTANT_PEERS_MOST;
    table->rows[2].groups = INSTANT_GROUPS_MOST;
    cr_expect_eq(node_detail_now()->detail->instants->n_member, 3);
    table->rows[2].groups++;
    cr_expect_eq(node_detail_now()->detail->instants->n_member, 2);
    table->rows[1].peers = INSTANT_PEERS_MOST + 1;
    cr_expect_eq(node_detail_now()->detail->instants->n_member, 0);
}

Test(instants, a_table_that_is_being_thinned_is_marked_as_missing)
{
    offer_three_rows()->head.generation = 1;
    const Wire__Detail *detail = node_detail_now()->detail;
    cr_assert(detail->instants->n_member == 0 && detail->instant_ranks->has_stopped[0]);
}

Test(instants, noise_gives_a_record_that_is_accepted)
{
    struct segment_instants *table = offer_three_rows();
    size_t rows = 0;
    for (unsigned seed = 0; seed < 24; seed++) {
        unsigned state = seed;
        for (size_t i = 0; i < sizeof *table; i++)
            ((uint8_t *)table)[i] = (uint8_t)rand_r(&state);
        table->head.generation = 0;
        table->head.rows_used >>= seed % 2 * 24;
        table->head.entries_used >>= seed % 3 * 10;
        for (size_t i = 0; seed % 8 < 6 && i < INSTANTS_MOST; i++)
            table->rows[i].peers = table->rows[i].groups %= 4;
        rows += node_detail_now()->detail->instants->n_member;
    }
    cr_assert_gt(rows, INSTANTS_MOST);
}
