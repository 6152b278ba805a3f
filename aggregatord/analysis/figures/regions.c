#include "aggregatord/analysis/figures/regions.h"

#include "aggregatord/analysis/figures/group.h"
#include "aggregatord/analysis/figures/openmp.h"

const Wire__Region *detail_region(const Wire__Detail *detail, uint32_t number)
{
    const size_t at = BISECT(i, 0, detail->n_regions, detail->regions[i]->number < number);
    return at < detail->n_regions && detail->regions[at]->number == number ? detail->regions[at]
                                                                           : NULL;
}

static const Wire__Region *region_of(const struct placed_part *placed, uint32_t number)
{
    return detail_region(placed->part->detail->detail, number);
}

const Wire__Functions *placed_functions(const struct placed_part *placed,
                                        const struct figures *figures)
{
    static const Wire__Functions none = WIRE__FUNCTIONS__INIT;
    if (!figures->region)
        return placed->part->detail->detail->functions;
    const Wire__Region *region = region_of(placed, figures->region);
    return region ? region->functions : &none;
}

const Wire__Peers *placed_peers(const struct placed_part *placed, const struct figures *figures)
{
    static const Wire__Peers none = WIRE__PEERS__INIT;
    if (!figures->region)
        return placed->part->detail->detail->peers;
    const Wire__Region *region = region_of(placed, figures->region);
    return region ? region->peers : &none;
}

static size_t row_of(const Wire__RegionTotals *totals, const struct part_rank *member)
{
    return rank_row(totals->member, totals->n_member, member->detail_row);
}

static bool has_entered(const Wire__Region *region, const struct part_rank *member)
{
    return region && row_of(region->totals, member) < region->totals->n_member;
}

bool regions_has_member(uint32_t number, const struct part_rank *member)
{
    return has_entered(region_of(member->placed, number), member);
}

/* Built afresh, so that nothing of the whole run passes for the region's. */
void regions_narrow(struct rank_figures *rank, uint32_t number)
{
    const struct part_rank *member = rank->member;
    const Wire__Record *detail = member->placed->part->detail;
    const Wire__RegionTotals *totals = region_of(member->placed, number)->totals;
    const size_t row = row_of(totals, member);
    const double lag_s = member->totals_age_s - seconds_of(detail->age_ns);
    struct rank_counters counters = counters_unknown();
    counters.accelerators = rank->counters.accelerators;
    *rank = (struct rank_figures){
        .rank = rank->rank,
        .node = rank->node,
        .program = rank->program,
        .state = rank->state,
        .startup_s = NAN,
        .since_init_s = rank->since_init_s,
        .skipped_s = rank->skipped_s,
        .cap = rank->cap,
        .collected_s = seconds_of(detail->totals->window_ns[member->detail_row]),
        .paused_s = seconds_of(totals->paused_ns[row]),
        .suspended_s = rank->suspended_s,
        .is_stopped = rank->is_stopped,
        .entries = count_sum(0, totals->entries[row]),
        .wall_s = seconds_of(totals->window_ns[row]),
        .mpi_s = seconds_of(totals->mpi_ns[row]),
        .compute_s = seconds_of(totals->window_ns[row] - totals->mpi_ns[row]),
        .mpi_pct = 100 * fraction((double)totals->mpi_ns[row], (double)totals->window_ns[row]),
        .openmp = OPENMP_UNKNOWN,
        .cpu_s = NAN,
        .counters = counters,
        .blocked.idle_anywhere_s = rank->blocked.idle_s,
        .overhead_pct = NAN,
        .missed_requests = rank->missed_requests,
        .calls = count_sum(0, totals->calls[row]),
        .other_thread_calls = count_sum(0, totals->other_thread_calls[row]),
        .sent_bytes = count_sum(0, totals->sent_bytes[row]),
        .received_bytes = count_sum(0, totals->received_bytes[row]),
        .in_call_s = NAN,
        .as_of_s = rank->as_of_s - (part_rank_has_ended(member) ? 0 : lag_s),
        .member = member,
    };
}

/* A rank in a region. */
struct region_rank {
    uint32_t number;
    const struct rank_figures *rank;
};

static int by_number_then_rank(const void *left, const void *right)
{
    const struct region_rank *a = left, *b = right;
    return a->number != b->number ? ORDER(a->number, b->number)
                                  : ORDER(a->rank->rank, b->rank->rank);
}

/* Sorted. Returns false when out of memory. */
static bool list_region_ranks(const struct figures *figures, struct region_rank **entered,
                              size_t *count)
{
    for (size_t r = 0; r < figures->group.ranks; r++) {
        const struct rank_figures *rank = &figures->ranks[r];
        const Wire__Detail *detail = part_rank_detail(rank->member);
        if (!ARRAY_RESERVE(*entered, *count, detail->n_regions))
            return false;
        for (size_t i = 0; i < detail->n_regions; i++)
            if (has_entered(detail->regions[i], rank->member))
                (*entered)[(*count)++] = (struct region_rank){detail->regions[i]->number, rank};
    }
    if (*count > 0)
        qsort(*entered, *count, sizeof **entered, by_number_then_rank);
    return true;
}

static void add_region(struct figures *figures, uint32_t number, struct group_figures group)
{
    const double slowest_rank = group.slowest ? (double)group.slowest->rank : NAN;
    group.slowest = NULL;
    figures->regions[figures->region_count++] =
        (struct region_figures){number, group, slowest_rank};
}

static int add_regions(struct figures *figures, const struct region_rank *entered, size_t count,
                       struct arena *scratch, struct error *err)
{
    size_t regions = 0;
    for (size_t i = 0; i < count; i++)
        regions += i == 0 || entered[i].number != entered[i - 1].number;
    const size_t most = count > 0 ? figures->group.ranks : 0;
    struct rank_figures *narrowed;
    const struct rank_figures **ranks;
    if (!ARENA_ROWS(&figures->arena, figures->regions, regions, err) ||
        !ARENA_ROWS(scratch, narrowed, most, err) || !ARENA_ROWS(scratch, ranks, most, err))
        return -1;
    for (size_t first = 0, r; first < count; first += r) {
        for (r = 0; first + r < count && entered[first + r].number == entered[first].number; r++) {
            narrowed[r] = *entered[first + r].rank;
            regions_narrow(&narrowed[r], entered[first].number);
            ranks[r] = &narrowed[r];
        }
        add_region(figures, entered[first].number, group_of(ranks, r));
    }
    return 0;
}

int regions_sum(struct figures *figures, struct error *err)
{
    if (figures->region) {
        if (!ARENA_ROWS(&figures->arena, figures->regions, 1, err))
            return -1;
        add_region(figures, figures->region, figures->group);
        return 0;
    }
    struct region_rank *entered = NULL;
    size_t count = 0;
    struct arena scratch = {0};
    const int result = list_region_ranks(figures, &entered, &count)
                           ? add_regions(figures, entered, count, &scratch, err)
                           : error_set(err, "out of memory for the regions of a run");
    arena_empty(&scratch);
    free(entered);
    return result;
}
