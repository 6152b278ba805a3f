#include "aggregatord/analysis/model/membership.h"

#include "aggregatord/analysis/model/programs.h"

#include <math.h>
#include <string.h>

static int by_node_then_age(const void *left, const void *right)
{
    const struct part *a = ((const struct placed_part *)left)->part;
    const struct part *b = ((const struct placed_part *)right)->part;
    int order = strcmp(part_launch(a)->node, part_launch(b)->node);
    if (order == 0)
        order = ORDER(part_newest(a)->age_ns, part_newest(b)->age_ns);
    return order ? order : ORDER(a->id, b->id);
}

static int by_rank_then_newness(const void *left, const void *right)
{
    const struct part_rank *a = *(struct part_rank *const *)left;
    const struct part_rank *b = *(struct part_rank *const *)right;
    int order = ORDER(a->rank, b->rank);
    if (order == 0)
        order = ORDER(part_rank_has_ended(a), part_rank_has_ended(b));
    if (order == 0)
        order = ORDER(a->totals->since_init_ns[a->row], b->totals->since_init_ns[b->row]);
    if (order == 0)
        order = ORDER(b->placed->part->silent, a->placed->part->silent);
    return order ? order : ORDER(a->placed, b->placed);
}

static struct part_rank member_of(const struct placed_part *placed, uint32_t node,
                                  uint32_t detail_row)
{
    const Wire__Record *record = part_newest(placed->part);
    const uint32_t rank = placed->part->detail->totals->rank[detail_row];
    size_t row = rank_row(record->totals->rank, record->totals->n_rank, rank);
    if (row == record->totals->n_rank) {
        record = placed->part->detail;
        row = detail_row;
    }
    return (struct part_rank){.rank = rank,
                              .node = node,
                              .detail_row = detail_row,
                              .totals = record->totals,
                              .openmp = record->openmp,
                              .stalls = record->stalls,
                              .row = row,
                              .totals_age_s = seconds_of(record->age_ns),
                              .placed = placed};
}

static void list_members(struct membership *membership)
{
    struct part_rank *next = membership->members;
    struct run_node *node = NULL;
    for (size_t s = 0; s < membership->placed_count; s++) {
        struct placed_part *placed = &membership->placed_parts[s];
        const Wire__Launch *launch = part_launch(placed->part);
        if (!node || strcmp(launch->node, node->name) != 0) {
            node = &membership->nodes[membership->node_count++];
            *node = (struct run_node){.name = launch->node, .placed_parts = placed};
        }
        node->placed_count++;
        node->shared |= launch->node_shared;
        membership->guessed |= launch->guessed;
        membership->bypassed |= launch->bypassed;
        placed->members = next;
        placed->member_count = (uint32_t)placed->part->detail->totals->n_rank;
        for (uint32_t row = 0; row < placed->member_count; row++)
            *next++ = member_of(placed, (uint32_t)membership->node_count - 1, row);
    }
}

static void keep_newest(struct membership *membership)
{
    struct part_rank **ranks = membership->ranks;
    for (size_t i = 0; i < membership->member_count; i++)
        ranks[i] = &membership->members[i];
    qsort(ranks, membership->member_count, sizeof(struct part_rank *), by_rank_then_newness);
    size_t kept = 0;
    for (size_t i = 0; i < membership->member_count; i++) {
        struct part_rank *member = ranks[i];
        member->first = member;
        if (kept > 0 && ranks[kept - 1]->rank == member->rank) {
            struct part_rank *earlier = ranks[--kept];
            earlier->later = member;
            member->earlier = earlier;
            member->first = earlier->first;
        }
        ranks[kept++] = member;
    }
    membership->rank_count = kept;
}

/* The part's age when the rank left MPI_Init. Only a running rank's totals tell this, so for an
 * ended one it is 0, the least possible. */
static double init_age_s(const struct part_rank *member)
{
    if (part_rank_has_ended(member))
        return 0;
    return member->totals_age_s - seconds_of(member->totals->since_init_ns[member->row]);
}

/* A rank that two parts share left MPI_Init once, which ties their clocks together. Parts that
 * share none count from the same moment, as MPI_Init returns everywhere at about the same time. */
static double origin_of(const struct placed_part *placed)
{
    double origin_s = NAN;
    for (uint32_t row = 0; row < placed->member_count; row++) {
        const struct part_rank *member = &placed->members[row];
        const struct part_rank *earlier = member->earlier;
        if (earlier && !part_rank_has_ended(earlier))
            origin_s = fmin(origin_s,
                            earlier->placed->origin_s + init_age_s(earlier) - init_age_s(member));
    }
    return isnan(origin_s) ? 0 : origin_s;
}

static double collected_to_s(const struct placed_part *placed)
{
    double age_s = 0;
    for (uint32_t row = 0; row < placed->member_count; row++) {
        const struct part_rank *member = &placed->members[row];
        age_s =
            fmax(age_s, init_age_s(member) + seconds_of(member->totals->skipped_ns[member->row]) +
                            part_rank_left_out_s(member) +
                            seconds_of(member->totals->window_ns[member->row]));
    }
    return placed->origin_s + age_s;
}

static int membership_fill(struct membership *membership, const struct run *run,
                           struct arena *arena, struct error *err)
{
    if (run->part_count == 0)
        return error_set(err, "no rank of the run has reported yet");
    for (size_t p = 0; p < run->part_count; p++)
        membership->member_count += run->parts[p].detail->totals->n_rank;
    if (!ARENA_ROWS(arena, membership->placed_parts, run->part_count, err) ||
        !ARENA_ROWS(arena, membership->nodes, run->part_count, err) ||
        !ARENA_ROWS(arena, membership->members, membership->member_count, err) ||
        !ARENA_ROWS(arena, membership->ranks, membership->member_count, err))
        return -1;

    membership->placed_count = run->part_count;
    for (size_t p = 0; p < run->part_count; p++)
        membership->placed_parts[p].part = &run->parts[p];
    qsort(membership->placed_parts, membership->placed_count, sizeof *membership->placed_parts,
          by_node_then_age);
    list_members(membership);
    keep_newest(membership);
    for (size_t s = 0; s < membership->placed_count; s++) {
        membership->placed_parts[s].origin_s = origin_of(&membership->placed_parts[s]);
        membership->placed_parts[s].collected_to_s = collected_to_s(&membership->placed_parts[s]);
    }
    return programs_name(membership, arena, err);
}

struct membership *membership_create(const struct run *run, struct arena *arena, struct error *err)
{
    struct membership *membership = arena_rows(arena, 1, sizeof *membership, err);
    return membership && membership_fill(membership, run, arena, err) == 0 ? membership : NULL;
}

const struct part_rank *membership_find(const struct membership *membership, uint32_t rank)
{
    if (rank < membership->rank_count && membership->ranks[rank]->rank == rank)
        return membership->ranks[rank];
    const size_t at = BISECT(i, 0, membership->rank_count, membership->ranks[i]->rank < rank);
    return at < membership->rank_count && membership->ranks[at]->rank == rank
               ? membership->ranks[at]
               : NULL;
}
