#include "aggregatord/analysis/figures/regions.h"

#include "aggregatord/analysis/figures/group.h"
#include "aggregatord/analysis/figures/openmp.h"

static int by_number(const void *number, const void *region)
{
    return ORDER(*(const uint32_t *)number, (*(Wire__Region *const *)region)->number);
}

const Wire__Region *detail_region(const Wire__Detail *detail, uint32_t number)
{
    if (detail->n_regions == 0)
        return NULL;
    Wire__Region *const *found =
        (Wire__Region *const *)bsearch(&number, (const void *)detail->regions, detail->n_regions,
                                       sizeof(Wire__Region *), by_number);
    return found ? *found : NULL;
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

bool regions_has_member(uint32_t number, const struct part_rank *member)
{
    const Wire__Region *region = region_of(member->placed, number);
    return region && row_of(region->totals, member) < region->totals->n_member;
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
        .entries = count_sum(0, totals->entries[row]),
        .wall_s = seconds_of(totals->window_ns[row]),
        .mpi_s = seconds_of(totals->mpi_ns[row]),
        .compute_s = seconds_of(totals->window_ns[row] - totals->mpi_ns[row]),
        .mpi_pct = 100 * fraction((double)totals->mpi_ns[row], (double)totals->window_ns[row]),
        .openmp = OPENMP_UNKNOWN,
        .cpu_s = NAN,
        .counters = counters,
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
struct visit {
    uint32_t number;
    const struct rank_figures *rank;
};

static int by_number_then_rank(const void *left, const void *right)
{
    const struct visit *a = left, *b = right;
    return a->number != b->number ? ORDER(a->number, b->number)
                                  : ORDER(a->rank->rank, b->rank->rank);
}

/* Returns how many there are, and lists them if there is a list. */
static size_t list_visits(const struct figures *figures, struct visit *visits)
{
    size_t count = 0;
    for (size_t s = 0; s < figures->membership->placed_count; s++) {
        const struct placed_part *placed = &figures->membership->placed_parts[s];
        const Wire__Detail *detail = placed->part->detail->detail;
        for (size_t i = 0; i < detail->n_regions; i++) {
            const Wire__Region *region = detail->regions[i];
            for (size_t row = 0; row < region->totals->n_member; row++) {
                const struct rank_figures *rank =
                    placed_part_rank(placed, figures, region->totals->member[row]);
                if (rank && visits)
                    visits[count] = (struct visit){region->number, rank};
                count += rank != NULL;
            }
        }
    }
    return count;
}

static struct region_figures region_from(uint32_t number, struct group_figures group)
{
    const double slowest_rank = group.slowest ? (double)group.slowest->rank : NAN;
    group.slowest = NULL;
    return (struct region_figures){number, group, slowest_rank};
}

static int add_region(struct figures *figures, const struct visit *visits, size_t count,
                      struct error *err)
{
    struct rank_figures *narrowed = rows_create(count, sizeof *narrowed, err);
    const struct rank_figures **ranks =
        narrowed ? rows_create(count, sizeof(const struct rank_figures *), err) : NULL;
    for (size_t r = 0; ranks && r < count; r++) {
        narrowed[r] = *visits[r].rank;
        regions_narrow(&narrowed[r], visits->number);
        ranks[r] = &narrowed[r];
    }
    if (ranks)
        figures->regions[figures->region_count++] =
            region_from(visits->number, group_of(ranks, count));
    const int result = ranks ? 0 : -1;
    free(ranks);
    free(narrowed);
    return result;
}

static int add_regions(struct figures *figures, struct visit *visits, size_t count,
                       struct error *err)
{
    list_visits(figures, visits);
    qsort(visits, count, sizeof *visits, by_number_then_rank);
    size_t regions = 0;
    for (size_t i = 0; i < count; i++)
        regions += i == 0 || visits[i].number != visits[i - 1].number;
    figures->regions = rows_create(regions, sizeof *figures->regions, err);
    if (!figures->regions)
        return -1;
    for (size_t first = 0, next = 1; first < count; first = next++) {
        while (next < count && visits[next].number == visits[first].number)
            next++;
        if (add_region(figures, visits + first, next - first, err) != 0)
            return -1;
    }
    return 0;
}

int regions_sum(struct figures *figures, struct error *err)
{
    if (figures->region) {
        figures->regions = rows_create(1, sizeof *figures->regions, err);
        if (!figures->regions)
            return -1;
        figures->regions[figures->region_count++] = region_from(figures->region, figures->group);
        return 0;
    }
    const size_t count = list_visits(figures, NULL);
    struct visit *visits = rows_create(count, sizeof *visits, err);
    const int result = visits ? add_regions(figures, visits, count, err) : -1;
    free(visits);
    return result;
}
