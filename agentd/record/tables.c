#include "agentd/record/tables.h"

#include "agentd/base/wire_table.h"
#include "agentd/record/arrivals.h"
#include "agentd/record/breakdowns.h"
#include "agentd/record/counters.h"
#include "agentd/record/samples.h"
#include "common/saturating.h"
#include "proto/limits.h"

#include <stdlib.h>
#include <string.h>

enum { WHOLE_RUN = 0 };

static struct sum_table functions_of(const struct rank *rank, uint32_t number)
{
    if (number == WHOLE_RUN)
        return rank->functions;
    const struct region *region = regions_find(&rank->regions, number);
    return region ? region->functions : (struct sum_table){0};
}

static struct sum_table peers_of(const struct rank *rank, uint32_t number)
{
    if (number == WHOLE_RUN)
        return rank->peers;
    const struct region *region = regions_find(&rank->regions, number);
    return region ? region->peers : (struct sum_table){0};
}

static int fill_functions(Wire__Functions **table, const struct record_source *source,
                          uint32_t number)
{
    const size_t members = source->cut.extent >= RECORD_TOTALS ? 0 : source->rank_count;
    size_t rows = 0, at = 0;
    for (size_t i = 0; i < members; i++)
        rows += functions_of(source->ranks[i], number).used;
    Wire__Functions *functions = *table = columns_create(&wire__functions__descriptor, rows);
    if (!functions)
        return -1;
    for (uint32_t member = 0; member < members; member++) {
        const struct sum_table sums = functions_of(source->ranks[member], number);
        for (size_t i = 0; i < sums.used; i++, at++) {
            functions->member[at] = member;
            functions->function[at] = sums.rows[i].key;
            functions->calls[at] = sums.rows[i].count;
            functions->time_ns[at] = sums.rows[i].time_ns;
            functions->sent_bytes[at] = sums.rows[i].sent_bytes;
            functions->received_bytes[at] = sums.rows[i].received_bytes;
        }
    }
    return 0;
}

/* Returns -1 when out of memory. */
static int add_peers(Wire__Peers *peers, uint32_t member, struct sum_table sums, size_t most)
{
    struct sum_row *copy = NULL;
    if (sums.used > most) {
        copy = malloc(sums.used * sizeof *copy);
        if (!copy)
            return -1;
        sums.rows = memcpy(copy, sums.rows, sums.used * sizeof *copy);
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
    return 0;
}

static int fill_peers(Wire__Peers **table, const struct record_source *source, uint32_t number)
{
    const size_t most = record_most_rows(&source->cut);
    size_t rows = 0;
    for (size_t i = 0; i < source->rank_count; i++)
        rows += min_u64(peers_of(source->ranks[i], number).used, most) + 1;
    Wire__Peers *peers = *table = columns_create(&wire__peers__descriptor, rows);
    if (!peers)
        return -1;
    peers->n_member = 0;
    for (uint32_t member = 0; member < source->rank_count; member++)
        if (add_peers(peers, member, peers_of(source->ranks[member], number), most) != 0)
            return -1;
    peers->n_peer = peers->n_messages = peers->n_bytes = peers->n_member;
    return 0;
}

static int fill_region_totals(Wire__RegionTotals **table, const struct record_source *source,
                              uint32_t number)
{
    size_t rows = 0, at = 0;
    for (size_t i = 0; i < source->rank_count; i++)
        rows += regions_find(&source->ranks[i]->regions, number) != NULL;
    Wire__RegionTotals *totals = *table = columns_create(&wire__region_totals__descriptor, rows);
    if (!totals)
        return -1;
    for (uint32_t member = 0; member < source->rank_count; member++) {
        const struct region *region = regions_find(&source->ranks[member]->regions, number);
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
    return 0;
}

/* A row for each region of any rank, with the time in it; the longest LIMIT_REGIONS of them. The
 * rest overlap, so their sum would mean nothing. */
static int list_regions(const struct record_source *source, struct sum_table *numbers)
{
    for (size_t i = 0; i < source->rank_count; i++) {
        const struct rank_regions *own = &source->ranks[i]->regions;
        for (const struct region *region = regions_above(own, WHOLE_RUN); region;
             region = regions_above(own, region->number))
            if (sum_table_add(numbers, (struct sum_row){.key = region->number,
                                                        .time_ns = region->totals.window_ns}) != 0)
                return -1;
    }
    sum_table_merge(numbers, LIMIT_REGIONS, UINT32_MAX);
    numbers->used = min_u64(numbers->used, LIMIT_REGIONS);
    return 0;
}

static int add_region(Wire__Detail *detail, const struct record_source *source, uint32_t number)
{
    Wire__Region *region = malloc(sizeof *region);
    if (!region)
        return -1;
    wire__region__init(region);
    region->number = number;
    detail->regions[detail->n_regions++] = region;
    return fill_region_totals(&region->totals, source, number) == 0 &&
                   fill_functions(&region->functions, source, number) == 0
               ? fill_peers(&region->peers, source, number)
               : -1;
}

static int fill_regions(Wire__Detail *detail, const struct record_source *source)
{
    struct sum_table numbers = {0};
    if (list_regions(source, &numbers) == 0)
        detail->regions = (Wire__Region **)calloc(numbers.used + 1, sizeof(Wire__Region *));
    int result = detail->regions ? 0 : -1;
    for (size_t i = 0; result == 0 && i < numbers.used; i++)
        result = add_region(detail, source, numbers.rows[i].key);
    sum_table_clear(&numbers);
    return result;
}

static size_t longest_of_a_rank(const struct record_source *source)
{
    size_t rows = 0;
    for (size_t i = 0; i < source->rank_count; i++) {
        const struct rank *rank = source->ranks[i];
        rows = max_u64(rows, rank->peers.used);
        if (rank->sampler && source->cut.extent < RECORD_NO_BREAKDOWNS)
            rows = max_u64(rows, min_u64(rank->sampler->counts.keys.count, SAMPLES_RANK_ROWS));
    }
    return rows;
}

int record_tables_fill(Wire__Detail *detail, const struct record_source *source,
                       struct tables_outcome *outcome)
{
    if (fill_functions(&detail->functions, source, WHOLE_RUN) != 0 ||
        fill_peers(&detail->peers, source, WHOLE_RUN) != 0 ||
        record_counters_fill(detail, source) != 0)
        return -1;
    if (record_arrivals_fill(detail, source) != 0)
        return -1;
    if (source->cut.extent != RECORD_NO_REGIONS && fill_regions(detail, source) != 0)
        return -1;
    if (record_breakdowns_fill(detail, source, outcome) != 0)
        return -1;
    outcome->longest_rows = min_u64(max_u64(outcome->longest_rows, longest_of_a_rank(source)),
                                    record_most_rows(&source->cut));
    return record_samples_fill(detail, source);
}

void record_tables_free(Wire__Detail *detail)
{
    record_samples_free(detail);
    record_breakdowns_free(detail);
    record_counters_free(detail);
    for (size_t i = 0; i < detail->n_regions; i++) {
        columns_destroy(detail->regions[i]->totals);
        columns_destroy(detail->regions[i]->functions);
        columns_destroy(detail->regions[i]->peers);
        free(detail->regions[i]);
    }
    free((void *)detail->regions);
    columns_destroy(detail->arrivals);
    columns_destroy(detail->functions);
    columns_destroy(detail->peers);
}
