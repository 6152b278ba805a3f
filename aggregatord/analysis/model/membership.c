#include "aggregatord/analysis/model/membership.h"

#include "aggregatord/analysis/model/programs.h"

#include <math.h>
#include <string.h>

static int by_node_then_age(const void *left, const void *right)
{
    const struct part *a = ((const struct stint *)left)->part;
    const struct part *b = ((const struct stint *)right)->part;
    int order = strcmp(part_launch(a)->node, part_launch(b)->node);
    if (order == 0)
        order = ORDER(part_newest(a)->age_ns, part_newest(b)->age_ns);
    return order ? order : ORDER(a->id, b->id);
}

static int by_rank_then_newness(const void *left, const void *right)
{
    const struct member *a = *(struct member *const *)left;
    const struct member *b = *(struct member *const *)right;
    int order = ORDER(a->rank, b->rank);
    if (order == 0)
        order = ORDER(member_has_ended(a), member_has_ended(b));
    if (order == 0)
        order = ORDER(a->totals->since_init_ns[a->row], b->totals->since_init_ns[b->row]);
    if (order == 0)
        order = ORDER(b->stint->part->silent, a->stint->part->silent);
    return order ? order : ORDER(a->stint, b->stint);
}

static struct member member_of(const struct stint *stint, uint32_t host, uint32_t detail_row)
{
    const Wire__Record *record = part_newest(stint->part);
    const uint32_t rank = stint->part->detail->totals->rank[detail_row];
    size_t row = rank_row(record->totals->rank, record->totals->n_rank, rank);
    if (row == record->totals->n_rank) {
        record = stint->part->detail;
        row = detail_row;
    }
    return (struct member){.rank = rank,
                           .host = host,
                           .detail_row = detail_row,
                           .totals = record->totals,
                           .openmp = record->openmp,
                           .row = row,
                           .totals_age_s = seconds_of(record->age_ns),
                           .stint = stint};
}

static void list_members(struct roster *roster)
{
    struct member *next = roster->members;
    for (size_t s = 0; s < roster->stint_count; s++) {
        struct stint *stint = &roster->stints[s];
        const char *node = part_launch(stint->part)->node;
        if (s == 0 || strcmp(node, roster->hosts[roster->host_count - 1].name) != 0)
            roster->hosts[roster->host_count++] = (struct host){.name = node, .stints = stint};
        roster->hosts[roster->host_count - 1].stint_count++;
        stint->members = next;
        stint->member_count = (uint32_t)stint->part->detail->totals->n_rank;
        for (uint32_t row = 0; row < stint->member_count; row++)
            *next++ = member_of(stint, (uint32_t)roster->host_count - 1, row);
    }
}

static void keep_newest(struct roster *roster)
{
    struct member **ranks = roster->ranks;
    for (size_t i = 0; i < roster->member_count; i++)
        ranks[i] = &roster->members[i];
    qsort(ranks, roster->member_count, sizeof(struct member *), by_rank_then_newness);
    size_t kept = 0;
    for (size_t i = 0; i < roster->member_count; i++) {
        struct member *member = ranks[i];
        member->first = member;
        if (kept > 0 && ranks[kept - 1]->rank == member->rank) {
            struct member *earlier = ranks[--kept];
            earlier->later = member;
            member->earlier = earlier;
            member->first = earlier->first;
        }
        ranks[kept++] = member;
    }
    roster->rank_count = kept;
}

/* Only the totals of a running rank tell this; for an ended one it is the least possible. */
static double init_age_s(const struct member *member)
{
    if (member_has_ended(member))
        return 0;
    return member->totals_age_s - seconds_of(member->totals->since_init_ns[member->row]);
}

/* A rank that two parts share left MPI_Init once, which ties their clocks together. Parts that
 * share none count from the same moment, as MPI_Init returns everywhere at about the same time. */
static double origin_of(const struct stint *stint)
{
    double origin_s = NAN;
    for (uint32_t row = 0; row < stint->member_count; row++) {
        const struct member *member = &stint->members[row];
        const struct member *earlier = member->earlier;
        if (earlier && !member_has_ended(earlier))
            origin_s =
                fmin(origin_s, earlier->stint->origin_s + init_age_s(earlier) - init_age_s(member));
    }
    return isnan(origin_s) ? 0 : origin_s;
}

static double collected_to_s(const struct stint *stint)
{
    double age_s = 0;
    for (uint32_t row = 0; row < stint->member_count; row++) {
        const struct member *member = &stint->members[row];
        age_s =
            fmax(age_s, init_age_s(member) + seconds_of(member->totals->skipped_ns[member->row]) +
                            seconds_of(member->totals->paused_ns[member->row]) +
                            seconds_of(member->totals->window_ns[member->row]));
    }
    return stint->origin_s + age_s;
}

static int roster_fill(struct roster *roster, const struct run *run, struct error *err)
{
    if (run->part_count == 0)
        return error_set(err, "no rank of the run has reported yet");
    for (size_t p = 0; p < run->part_count; p++)
        roster->member_count += run->parts[p].detail->totals->n_rank;
    roster->stints = rows_create(run->part_count, sizeof *roster->stints, err);
    roster->hosts = rows_create(run->part_count, sizeof *roster->hosts, err);
    roster->members = rows_create(roster->member_count, sizeof *roster->members, err);
    roster->ranks = rows_create(roster->member_count, sizeof(struct member *), err);
    if (!roster->stints || !roster->hosts || !roster->members || !roster->ranks)
        return -1;

    roster->stint_count = run->part_count;
    for (size_t p = 0; p < run->part_count; p++)
        roster->stints[p].part = &run->parts[p];
    qsort(roster->stints, roster->stint_count, sizeof *roster->stints, by_node_then_age);
    list_members(roster);
    keep_newest(roster);
    for (size_t s = 0; s < roster->stint_count; s++) {
        roster->stints[s].origin_s = origin_of(&roster->stints[s]);
        roster->stints[s].collected_to_s = collected_to_s(&roster->stints[s]);
    }
    return programs_name(roster, err);
}

struct roster *roster_create(const struct run *run, struct error *err)
{
    struct roster *roster = rows_create(1, sizeof *roster, err);
    if (roster && roster_fill(roster, run, err) == 0)
        return roster;
    roster_destroy(roster);
    return NULL;
}

void roster_destroy(struct roster *roster)
{
    if (!roster)
        return;
    for (size_t p = 0; p < roster->program_count; p++)
        free(roster->programs[p].name);
    free(roster->programs);
    free(roster->ranks);
    free(roster->members);
    free(roster->hosts);
    free(roster->stints);
    free(roster);
}

static int by_rank(const void *rank, const void *member)
{
    return ORDER(*(const uint32_t *)rank, (*(struct member *const *)member)->rank);
}

const struct member *roster_find(const struct roster *roster, uint32_t rank)
{
    if (rank < roster->rank_count && roster->ranks[rank]->rank == rank)
        return roster->ranks[rank];
    struct member *const *found =
        bsearch(&rank, roster->ranks, roster->rank_count, sizeof(struct member *), by_rank);
    return found ? *found : NULL;
}
