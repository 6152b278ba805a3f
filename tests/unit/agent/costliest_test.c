/* At each limit on rows the costliest stay, and the tables still add up. */
#include "agentd/hotspots/sample_counts.h"
#include "agentd/hotspots/sampler.h"
#include "agentd/record/module_list.h"
#include "agentd/record/tables.h"
#include "common/hash.h"
#include "node.h"
#include "proto/function.h"
#include "proto/limits.h"

#include <criterion/criterion.h>

TestSuite(costliest, .init = node_start, .fini = node_stop, .timeout = 300);

extern const struct detail_table sampling_table, samples_table;

enum { CALLS = 3, BYTES = 7, FIRST_REGION = 5 };

static struct forged forge_program(uint32_t rank, uint32_t world_size, uint32_t regions)
{
    const struct forged forged = forge(rank, world_size, NS_PER_S);
    struct segment *segment = forged.segment;
    segment->labels.used = (struct segment_labels_used){.modules = 1, .communicators = 1};
    segment->labels.modules[0] = (struct segment_module){.path = "/app"};
    segment->labels.communicators[0] = (struct segment_communicator){9, world_size, "all"};
    segment->marks.regions_used = regions;
    for (uint32_t i = 0; i < regions; i++)
        segment->marks.regions[i] =
            (struct segment_region){.number = FIRST_REGION + i, .entries = 1, .window = NS_PER_S};
    return forged;
}

/* A site's offset is its cost in ns, so the order of arrival says nothing of that. */
static void forge_sites(struct forged rank, uint32_t sites, uint32_t sizes, uint32_t regions)
{
    for (uint32_t i = 0; i < sites * sizes; i++) {
        const uint32_t thread = i / SEGMENT_KEYED_CALL_ROWS, offset = 1 + i / sizes * 7919 % sites;
        rank.segment->threads[thread].keys[i % SEGMENT_KEYED_CALL_ROWS] =
            (struct segment_call_key){.site = {.offset = offset, .module = 1},
                                      .communicator = 1,
                                      .size = (uint8_t)(1 + i % sizes)};
        forge_call(rank, thread,
                   (struct segment_call_row){FUNCTION_Send, regions, CALLS, offset, BYTES, 0});
    }
}

static void check_sums(const Wire__Breakdown *table, uint64_t ranks, uint64_t sites, uint64_t sizes)
{
    uint64_t calls = 0, time_ns = 0, bytes = 0;
    for (size_t i = 0; i < table->n_key; i++) {
        calls += table->calls[i];
        time_ns += table->time_ns[i];
        bytes += table->bytes[i];
    }
    cr_assert_eq(calls, ranks * sites * sizes * CALLS);
    cr_assert_eq(bytes, ranks * sites * sizes * BYTES);
    cr_assert_eq(time_ns, ranks * sizes * sites * (sites + 1) / 2);
}

static void check_tables(const Wire__Breakdowns *tables, uint32_t ranks, uint32_t sites,
                         uint32_t sizes)
{
    cr_assert(tables);
    check_sums(tables->by_site, ranks, sites, sizes);
    check_sums(tables->by_size, ranks, sites, sizes);
    check_sums(tables->by_communicator, ranks, sites, sizes);
}

/* How many of the costliest sites are there, with no gap, and whole in every rank. */
static uint32_t count_top_sites(const Wire__Detail *detail, uint32_t ranks, uint32_t sites,
                                uint32_t sizes)
{
    uint32_t *whole = calloc(sites + 1, sizeof *whole), top = 0;
    const Wire__Breakdown *table = detail->breakdowns->by_site;
    for (size_t i = 0; i < table->n_key; i++) {
        const uint64_t offset = detail->sites->offset[table->key[i]];
        whole[offset] += offset && table->time_ns[i] == offset * sizes;
    }
    while (whole[sites - top] == ranks)
        top++;
    free(whole);
    return top;
}

static const Wire__Detail *detail_of(uint32_t ranks, uint32_t sites, uint32_t sizes,
                                     uint32_t regions, uint64_t max_bytes)
{
    struct forged forged[70];
    for (uint32_t i = 0; i < ranks; i++) {
        forged[i] = forge_program(i, ranks, regions);
        forged[i].segment->identity.asked.max_bytes = max_bytes;
        node_offer(forged[i].fd);
    }
    for (uint32_t i = 0; i < ranks; i++) {
        forge_sites(forged[i], sites, sizes, (uint32_t)((UINT64_C(1) << regions) - 1));
        forge_finalize(forged[i], NS_PER_S);
    }
    return node_detail_now()->detail;
}

static bool has_notice(const Wire__Detail *detail, const char *words)
{
    for (size_t i = 0; i < detail->launch->n_notices; i++)
        if (strstr(detail->launch->notices[i], words))
            return true;
    return false;
}

Test(costliest, many_combinations_of_few_keys_are_all_kept)
{
    const Wire__Detail *detail = detail_of(70, 300, 14, 0, 0);
    check_tables(detail->breakdowns, 70, 300, 14);
    cr_assert_eq(count_top_sites(detail, 70, 300, 14), 300);
    cr_assert(detail->sizes->n_function == 14 && detail->launch->n_notices == 0);
}

Test(costliest, past_a_records_rows_the_run_and_its_regions_keep_their_costliest_sites)
{
    enum { RANKS = 8, SITES = 2000, REGIONS = 32, ROWS = 500000 };
    const Wire__Detail *detail = detail_of(RANKS, SITES, 1, REGIONS, 0);
    check_tables(detail->breakdowns, RANKS, SITES, 1);
    cr_assert_eq(detail->n_regions, REGIONS);
    for (size_t i = 0; i < REGIONS; i++)
        check_tables(detail->regions[i]->breakdowns, RANKS, SITES, 1);
    /* The one size and the one communicator have rows too. */
    cr_assert_eq(count_top_sites(detail, RANKS, SITES, 1), ROWS / RANKS / (1 + REGIONS) - 2);
    cr_assert(has_notice(detail, "costliest"));
}

Test(costliest, a_rank_with_many_threads_keeps_its_costliest_sites)
{
    const Wire__Detail *detail = detail_of(1, 40000, 1, 0, 0);
    check_tables(detail->breakdowns, 1, 40000, 1);
    cr_assert_geq(count_top_sites(detail, 1, 40000, 1), 8192);
    cr_assert(has_notice(detail, "no room"));
}

Test(costliest, a_byte_cap_keeps_the_costliest_sites)
{
    enum { SITES = 600, SIZES = 20 };
    const Wire__Detail *detail = detail_of(2, SITES, SIZES, 0, 2000);
    check_tables(detail->breakdowns, 2, SITES, SIZES);
    const uint32_t top = count_top_sites(detail, 2, SITES, SIZES);
    cr_assert(top > 10 && top < SITES, "%u", top);
    cr_assert(has_notice(detail, "To fit --max-bytes, only the costliest"));
}

Test(costliest, sizes_that_are_cut_are_summed)
{
    const struct forged rank = forge_program(0, 1, 0);
    node.largest_bytes = 1500;
    node_offer(rank.fd);
    forge_sites(rank, 1000, 1, 0);
    rank.segment->threads[0].keys[1000] = (struct segment_call_key){.size = 30};
    forge_call(rank, 0, (struct segment_call_row){FUNCTION_Send, 0, 5, 1, 0, 0});
    const Wire__Detail *detail = node_detail_now()->detail;
    const Wire__Breakdown *by_size = detail->breakdowns->by_size;
    cr_assert(by_size->n_key == 2 && by_size->calls[1] == 5);
    cr_assert_eq(detail->sizes->size_class[by_size->key[1]], LIMIT_SIZE_CLASS);
    cr_assert(has_notice(detail, "--max-spool"));
    cr_assert_leq(node.records[node.record_count - 1].size, node.largest_bytes);
}

Test(costliest, a_record_too_large_for_a_frame_keeps_the_busiest_peers)
{
    enum { RANKS = 20, PEERS = 2048, REGIONS = 32 };
    uint64_t state = 1, sent[RANKS] = {0};
    for (uint32_t i = 0; i < RANKS; i++) {
        const struct forged rank = forge_program(i, PEERS, REGIONS);
        node_offer(rank.fd);
        struct segment_thread *thread = &rank.segment->threads[0];
        for (uint32_t peer = 0; peer < PEERS; peer++) {
            state = state * 6364136223846793005U + 1442695040888963407U;
            thread->peers[peer] = (struct segment_peer_row){peer, UINT32_MAX, state >> 14,
                                                            (uint64_t)peer << 38 | state >> 26};
            sent[i] += thread->peers[peer].bytes;
        }
        thread->activity.peer_rows_used = PEERS;
    }
    const Wire__Detail *detail = node_detail_now()->detail;
    cr_assert(detail->n_regions == REGIONS && has_notice(detail, "a node's record"));
    const Wire__Peers *peers = detail->peers;
    cr_assert_eq(peers->n_peer, RANKS * (PEERS / 2 + 1UL));
    for (size_t i = 0; i < peers->n_peer; i++) {
        cr_assert(peers->peer[i] == -1 || peers->peer[i] >= PEERS / 2);
        sent[peers->member[i]] -= peers->bytes[i];
    }
    for (uint32_t i = 0; i < RANKS; i++)
        cr_assert_eq(sent[i], 0);
}

/* Every function, with times that do not compress. The higher its id, the more it costs. */
static uint64_t forge_functions(struct forged rank, uint64_t class_ns[CLASS_COUNT])
{
    uint64_t state = 1 + rank.segment->identity.world_rank, calls = 0;
    for (uint32_t id = 1; id < FUNCTION_COUNT; id++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        const uint64_t time_ns = (uint64_t)id << 12 | state >> 52;
        forge_call(rank, 0, (struct segment_call_row){id, 0, 1 + (state >> 40), time_ns, 0, 0});
        class_ns[function_class(id)] += time_ns;
        calls += 1 + (state >> 40);
    }
    return calls;
}

Test(costliest, a_tight_cap_keeps_the_costliest_functions_and_sums_the_rest_by_class)
{
    const struct forged rank = forge_program(0, 1, 0);
    node.largest_bytes = 900;
    node_offer(rank.fd);
    uint64_t class_ns[CLASS_COUNT] = {0}, calls = forge_functions(rank, class_ns);
    const Wire__Detail *detail = node_detail_now()->detail;
    const Wire__Functions *table = detail->functions;
    uint32_t kept = 0, cheapest = FUNCTION_COUNT;
    for (size_t i = 0; i < table->n_member; i++) {
        class_ns[function_class(table->function[i])] -= table->time_ns[i];
        calls -= table->calls[i];
        kept += table->function[i] < FUNCTION_COUNT;
        cheapest = (uint32_t)min_u64(cheapest, table->function[i]);
    }
    cr_assert(kept >= 5 && kept < 100 && cheapest == FUNCTION_COUNT - kept, "%u", kept);
    cr_assert(calls == 0 && has_notice(detail, "only the costliest functions"));
    for (size_t i = 0; i < CLASS_COUNT; i++)
        cr_assert_eq(class_ns[i], 0);
}

Test(costliest, where_a_row_for_each_function_does_not_fit_the_costliest_site_stays)
{
    enum { RANKS = 2 };
    uint64_t class_ns[CLASS_COUNT] = {0};
    for (uint32_t i = 0; i < RANKS; i++) {
        const struct forged rank = forge_program(i, RANKS, 0);
        node_offer(rank.fd);
        forge_functions(rank, class_ns);
        for (uint32_t id = 1; id < FUNCTION_COUNT; id++)
            rank.segment->threads[0].keys[id - 1].site =
                (union segment_site){.offset = id, .module = 1};
    }
    const Wire__Detail *detail = node_detail_now()->detail;
    while (detail->breakdowns && detail->sites->function[0] < FUNCTION_COUNT) {
        node.largest_bytes = node.records[node.record_count - 1].size - 16;
        detail = node_detail_now()->detail;
    }
    cr_assert(detail->breakdowns && detail->functions->n_member == RANKS * (FUNCTION_COUNT - 1UL));
    const Wire__Breakdown *table = detail->breakdowns->by_site;
    bool has_costliest = false, has_class = false;
    for (size_t i = 0; i < table->n_key; i++) {
        const uint32_t function = detail->sites->function[table->key[i]];
        class_ns[function_class(function)] -= table->time_ns[i];
        has_costliest |= detail->sites->offset[table->key[i]] == FUNCTION_COUNT - 1;
        has_class |= function >= FUNCTION_REST_OF_CLASS;
    }
    cr_assert(has_costliest && has_class);
    for (size_t i = 0; i < CLASS_COUNT; i++)
        cr_assert_eq(class_ns[i], 0);
}

Test(costliest, the_tightest_cap_keeps_the_longest_regions)
{
    const struct forged rank = forge_program(0, 1, SEGMENT_REGIONS);
    for (uint64_t row = 0; row < SEGMENT_REGIONS; row++) {
        rank.segment->marks.regions[row].entries = hash_mix_word(1, row) >> 8;
        rank.segment->marks.regions[row].window = (row + 1) << 20;
    }
    node.largest_bytes = 550;
    node_offer(rank.fd);
    const Wire__Detail *detail = node_detail_now()->detail;
    cr_assert(detail->n_regions > 0 && detail->n_regions < SEGMENT_REGIONS, "%zu",
              detail->n_regions);
    cr_assert_eq(detail->regions[0]->number, FIRST_REGION + SEGMENT_REGIONS - detail->n_regions);
    cr_assert(has_notice(detail, "only the longest regions"));
}

/* The last file of each rank is hot. */
Test(costliest, many_ranks_with_many_files_keep_their_hottest_places)
{
    enum { RANKS = 600, FILES = 1000, HOT = 9 };
    struct module_name *names = calloc((size_t)RANKS + FILES, sizeof *names);
    for (size_t i = 0; i < RANKS + FILES; i++)
        names[i] = (struct module_name){.path = "/lib.so", .digest = i};
    struct sample_counts counts = {0};
    for (uint32_t i = 0; i < FILES + HOT - 1; i++)
        cr_assert(sample_counts_add(
            &counts, (struct code_place){(uint32_t)min_u64(i + 1, FILES), 16}, true));
    struct rank *ranks = calloc(RANKS, sizeof *ranks), *members[RANKS];
    struct sampler *samplers = calloc(RANKS, sizeof *samplers);
    for (size_t i = 0; i < RANKS; i++) {
        samplers[i] = (struct sampler){.map = {.modules = &names[i], .module_count = FILES},
                                       .counts = counts};
        ranks[i].sampler = &samplers[i];
        ranks[i].identity.claimed.sampling = SAMPLING_ON;
        members[i] = &ranks[i];
    }
    Wire__Breakdowns tables = WIRE__BREAKDOWNS__INIT;
    Wire__Detail detail = WIRE__DETAIL__INIT;
    detail.breakdowns = &tables;
    const struct record_source source = {.ranks = members, .rank_count = RANKS};
    struct record_draft draft = {.source = &source, .detail = &detail};
    sampling_table.fill(&draft);
    samples_table.fill(&draft);

    cr_assert(tables.samples && tables.samples->n_member <= LIMIT_BREAKDOWN_KEYS);
    uint64_t samples = 0, hot_places = 0;
    for (size_t i = 0; i < tables.samples->n_member; i++) {
        samples += tables.samples->main[i];
        hot_places += tables.samples->offset[i] && tables.samples->main[i] == HOT;
    }
    cr_assert(hot_places == RANKS && samples == RANKS * (FILES + HOT - 1UL));
    wire_pool_clear(&draft.pool);
    sample_counts_clear(&counts);
    free(samplers);
    free(ranks);
    free(names);
}

Test(costliest, a_node_keeps_its_costliest_modules)
{
    static struct module_name names[2 * LIMIT_MODULES];
    struct module_list list = {0};
    struct wire_pool pool = {0};
    for (size_t i = 0; i < 2UL * LIMIT_MODULES; i++) {
        names[i] = (struct module_name){.path = "/lib.so", .digest = i};
        module_list_add(&list, &names[i], i);
    }
    const Wire__Modules *table = module_list_table(&list, &pool);
    cr_assert_eq(table->n_path, LIMIT_MODULES);
    for (size_t i = 0; i < LIMIT_MODULES; i++) {
        const struct module_name *costly = &names[LIMIT_MODULES + i];
        cr_assert_eq(module_list_row(&list, &names[i]), MODULE_LIST_NONE);
        cr_assert_eq(table->build_id[module_list_row(&list, costly)], costly->build_id);
    }
    module_list_clear(&list);
    wire_pool_clear(&pool);
}

Test(costliest, a_node_keeps_its_longest_regions)
{
    enum { RANKS = 33, ALL = RANKS * SEGMENT_REGIONS };
    for (uint32_t i = 0; i < RANKS; i++) {
        const struct forged rank = forge_program(i, RANKS, SEGMENT_REGIONS);
        for (uint64_t row = 0; row < SEGMENT_REGIONS; row++) {
            const uint64_t number = FIRST_REGION + (uint64_t)i * SEGMENT_REGIONS + row;
            rank.segment->marks.regions[row].number = number;
            rank.segment->marks.regions[row].window = number << 1;
        }
        node_offer(rank.fd);
    }
    const Wire__Detail *detail = node_detail_now()->detail;
    cr_assert_eq(detail->n_regions, LIMIT_REGIONS);
    cr_assert_eq(detail->regions[0]->number, FIRST_REGION + ALL - LIMIT_REGIONS);
}

Test(costliest, a_place_that_gets_hot_late_has_its_row)
{
    enum { COLD = 100000, HOT = 50 };
    struct sample_counts counts = {0};
    for (uint64_t i = 0; i < COLD + HOT; i++)
        cr_assert(sample_counts_add(
            &counts, (struct code_place){.module = 1, .offset = 16 * (1 + (i < COLD ? i : COLD))},
            true));
    size_t count;
    struct sample_count *rows = sample_counts_largest(&counts, 2, &count);
    cr_assert(count == 2 && rows[0].place.offset == 0 && rows[0].main == COLD);
    cr_assert(rows[1].place.offset == 16UL * (1 + COLD) && rows[1].main == HOT);
    cr_assert_leq(counts.keys.count, 32768);
    free(rows);
    sample_counts_clear(&counts);
}
