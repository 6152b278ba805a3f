/* call_tables.c - a detail's functions and peers, of the whole run and of each region. */
#include "agentd/record/tables.h"
#include "common/bisect.h"
#include "common/saturating.h"
#include "proto/function.h"
#include "proto/limits.h"

#include <stdlib.h>
#include <string.h>

enum { WHOLE_RUN = 0 };

/* Its tables are empty if the rank has no such region. */
static struct region region_of(const struct rank *rank, uint32_t number)
{
    if (number == WHOLE_RUN)
        return (struct region){.functions = rank->calls.functions, .peers = rank->calls.peers};
    const struct region *region = regions_find(&rank->calls.regions, number);
    return region ? *region : (struct region){0};
}

static size_t most_peers(const struct record_cut *cut)
{
    return cut->extent > RECORD_NO_BREAKDOWNS ? 0 : record_most_rows(cut);
}

/* The functions that keep their rows, in all ranks and regions alike: those with the most MPI time
 * on the node. `kept` stays empty if that is all of them. */
static void choose_functions(struct record_draft *draft, struct sum_table *kept)
{
    const struct record_source *source = draft->source;
    if (source->cut.extent != RECORD_NO_COUNTERS)
        return;
    for (size_t member = 0; member < source->rank_count; member++) {
        const struct sum_table *own = &source->ranks[member]->calls.functions;
        for (size_t i = 0; i < own->used; i++) {
            struct sum_row row = own->rows[i];
            if (function_class(row.key) == CLASS_LIFECYCLE)
                row.time_ns = 0;
            draft->pool.lacks_memory |= sum_table_add(kept, row) != 0;
        }
    }
    sum_table_merge(kept, record_most_rows(&source->cut), UINT32_MAX);
    draft->longest_rows = max_u64(draft->longest_rows, kept->used);
}

static uint32_t id_in_record(const struct sum_table *kept, uint32_t function)
{
    const size_t at = BISECT(i, 0, kept->used, kept->rows[i].key < function);
    return !kept->used || (at < kept->used && kept->rows[at].key == function)
               ? function
               : FUNCTION_REST_OF_CLASS + function_class(function);
}

/* Counts the rows in `n_member`. */
static void add_functions(Wire__Functions *table, uint32_t member, struct sum_table sums,
                          const struct sum_table *kept)
{
    const size_t first = table->n_member;
    for (size_t i = 0; i < sums.used; i++) {
        const struct sum_row *row = &sums.rows[i];
        const uint32_t id = id_in_record(kept, row->key);
        size_t at = id == row->key ? table->n_member : first;
        while (at < table->n_member && table->function[at] != id)
            at++;
        table->n_member += at == table->n_member;
        table->member[at] = member;
        table->function[at] = id;
        table->calls[at] = saturating_sum(table->calls[at], row->count);
        table->time_ns[at] = saturating_sum(table->time_ns[at], row->time_ns);
        table->sent_bytes[at] = saturating_sum(table->sent_bytes[at], row->sent_bytes);
        table->received_bytes[at] = saturating_sum(table->received_bytes[at], row->received_bytes);
    }
}

/* A reader requires this table, so the last cut empties it. */
static Wire__Functions *functions_of(struct record_draft *draft, uint32_t number)
{
    const struct record_source *source = draft->source;
    const size_t members = source->cut.extent >= RECORD_TOTALS ? 0 : source->rank_count;
    size_t rows = 0;
    for (size_t i = 0; i < members; i++)
        rows += region_of(source->ranks[i], number).functions.used;
    Wire__Functions *functions = wire_pool_table(&draft->pool, &wire__functions__descriptor, rows);
    if (!functions)
        return NULL;
    struct sum_table kept = {0};
    choose_functions(draft, &kept);
    functions->n_member = 0;
    for (uint32_t member = 0; member < members; member++)
        add_functions(functions, member, region_of(source->ranks[member], number).functions, &kept);
    wire_table_set_rows(&functions->base, functions->n_member);
    sum_table_clear(&kept);
    return functions;
}

/* Counts the rows in `n_member`. */
static void add_peers(struct record_draft *draft, Wire__Peers *peers, uint32_t member,
                      struct sum_table sums)
{
    const size_t most = most_peers(&draft->source->cut), bytes = sums.used * sizeof *sums.rows;
    struct sum_row *copy = NULL;
    if (sums.used > most) {
        copy = malloc(bytes);
        draft->pool.lacks_memory |= !copy;
        if (!copy)
            return;
        sums.rows = memcpy(copy, sums.rows, bytes);
        sum_table_merge(&sums, most, SEGMENT_PEER_OTHER);
    }
    for (size_t i = 0; i < sums.used; i++) {
        const struct sum_row *row = &sums.rows[i];
        const size_t at = peers->n_member++;
        peers->member[at] = member;
        peers->peer[at] = row->key == SEGMENT_PEER_OTHER ? -1 : (int32_t)row->key;
        peers->messages[at] = row->count;
        peers->bytes[at] = row->sent_bytes;
    }
    free(copy);
}

static Wire__Peers *peers_of(struct record_draft *draft, uint32_t number)
{
    const struct record_source *source = draft->source;
    size_t rows = 0;
    for (size_t i = 0; i < source->rank_count; i++)
        rows +=
            min_u64(region_of(source->ranks[i], number).peers.used, most_peers(&source->cut)) + 1;
    Wire__Peers *peers = wire_pool_table(&draft->pool, &wire__peers__descriptor, rows);
    if (!peers)
        return NULL;
    peers->n_member = 0;
    for (uint32_t member = 0; member < source->rank_count; member++)
        add_peers(draft, peers, member, region_of(source->ranks[member], number).peers);
    wire_table_set_rows(&peers->base, peers->n_member);
    return peers;
}

static Wire__RegionTotals *totals_of(struct record_draft *draft, uint32_t number)
{
    const struct record_source *source = draft->source;
    size_t rows = 0, at = 0;
    for (size_t i = 0; i < source->rank_count; i++)
        rows += regions_find(&source->ranks[i]->calls.regions, number) != NULL;
    Wire__RegionTotals *totals =
        wire_pool_table(&draft->pool, &wire__region_totals__descriptor, rows);
    for (uint32_t member = 0; totals && member < source->rank_count; member++) {
        const struct region *region = regions_find(&source->ranks[member]->calls.regions, number);
        if (!region)
            continue;
        totals->member[at] = member;
        totals->entries[at] = region->entries;
        totals->window_ns[at] = region->totals.window_ns;
        totals->paused_ns[at] = region->paused_ns;
        totals->mpi_ns[at] = region->totals.mpi_ns;
        totals->calls[at] = region->totals.calls;
        totals->other_thread_calls[at] = region->totals.other_thread_calls;
        totals->sent_bytes[at] = region->totals.sent_bytes;
        totals->received_bytes[at++] = region->totals.received_bytes;
    }
    return totals;
}

/* A row for each region of any rank, with the time in it; the longest that have room. The
 * rest overlap, so their sum would mean nothing. */
static int list_regions(const struct record_source *source, struct sum_table *numbers)
{
    for (size_t i = 0; i < source->rank_count; i++) {
        const struct rank_regions *own = &source->ranks[i]->calls.regions;
        for (const struct region *region = regions_above(own, WHOLE_RUN); region;
             region = regions_above(own, region->number))
            if (sum_table_add(numbers, (struct sum_row){.key = region->number,
                                                        .time_ns = region->totals.window_ns}) != 0)
                return -1;
    }
    const size_t most =
        min_u64(source->cut.extent == RECORD_TOTALS ? record_most_rows(&source->cut) : SIZE_MAX,
                LIMIT_REGIONS);
    sum_table_merge(numbers, most, UINT32_MAX);
    numbers->used = min_u64(numbers->used, most);
    return 0;
}

static void fill_regions(struct record_draft *draft)
{
    Wire__Detail *detail = draft->detail;
    struct sum_table numbers = {0};
    draft->pool.lacks_memory |= list_regions(draft->source, &numbers) != 0;
    if (draft->source->cut.extent == RECORD_TOTALS)
        draft->longest_rows = max_u64(draft->longest_rows, numbers.used);
    detail->regions = wire_pool_allocate(&draft->pool, numbers.used * sizeof(void *));
    for (size_t i = 0; i < numbers.used; i++) {
        Wire__Region *region = wire_pool_message(&draft->pool, &wire__region__descriptor);
        if (draft->pool.lacks_memory)
            break;
        region->number = numbers.rows[i].key;
        region->totals = totals_of(draft, region->number);
        region->functions = functions_of(draft, region->number);
        region->peers = peers_of(draft, region->number);
        detail->regions[detail->n_regions++] = region;
    }
    sum_table_clear(&numbers);
}

static void fill_functions(struct record_draft *draft)
{
    draft->detail->functions = functions_of(draft, WHOLE_RUN);
}

static void fill_peers(struct record_draft *draft)
{
    draft->detail->peers = peers_of(draft, WHOLE_RUN);
    for (size_t i = 0; i < draft->source->rank_count; i++)
        draft->longest_rows =
            max_u64(draft->longest_rows, min_u64(draft->source->ranks[i]->calls.peers.used,
                                                 most_peers(&draft->source->cut)));
}

const struct detail_table functions_table = {.fill = fill_functions};
const struct detail_table peers_table = {.fill = fill_peers};
const struct detail_table regions_table = {.fill = fill_regions};
