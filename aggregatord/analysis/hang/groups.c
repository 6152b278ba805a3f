/* groups.c - put the ranks of a hung run together by where they are. */
#include "aggregatord/analysis/hang/hang.h"

#include "aggregatord/analysis/model/membership.h"
#include "proto/ids.h"
#include "proto/segment_paths.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { RANGES_NAMED = 4 };

static int ascending(const void *left, const void *right)
{
    return ORDER(*(const uint32_t *)left, *(const uint32_t *)right);
}

/* Sorts the ranks, which may repeat. */
static struct rank_ranges ranges_of(uint32_t *ranks, size_t count)
{
    struct rank_ranges list = {""};
    qsort(ranks, count, sizeof *ranks, ascending);
    for (size_t first = 0, next = 1, named = 0; first < count && named <= RANGES_NAMED;
         first = next++, named++) {
        while (next < count && ranks[next] - ranks[next - 1] <= 1)
            next++;
        char *end = strchr(list.text, '\0');
        const size_t room = (size_t)(list.text + sizeof list.text - end);
        const char *joint = named ? "," : "";
        if (named == RANGES_NAMED)
            snprintf(end, room, ",...");
        else if (ranks[first] == ranks[next - 1])
            snprintf(end, room, "%s%" PRIu32, joint, ranks[first]);
        else
            snprintf(end, room, "%s%" PRIu32 "-%" PRIu32, joint, ranks[first], ranks[next - 1]);
    }
    return list;
}

static int by_place(const struct rank_position *a, const struct rank_position *b)
{
    const int orders[] = {ORDER(b->odd, a->odd),           ORDER(a->place, b->place),
                          ORDER(a->function, b->function), ORDER(a->module, b->module),
                          ORDER(a->offset, b->offset),     ORDER(a->path_digest, b->path_digest)};
    for (size_t i = 0; i < sizeof orders / sizeof *orders; i++)
        if (orders[i])
            return orders[i];
    return 0;
}

static int by_place_then_rank(const void *left, const void *right)
{
    const struct rank_position *a = left, *b = right;
    const int order = by_place(a, b);
    return order ? order : ORDER(a->rank->rank, b->rank->rank);
}

static int odd_then_largest(const void *left, const void *right)
{
    const struct hang_group *a = left, *b = right;
    int order = ORDER(b->first.odd, a->first.odd);
    if (order == 0)
        order = ORDER(b->ranks, a->ranks);
    return order ? order : ORDER(a->first.rank->rank, b->first.rank->rank);
}

/* A totals record has only ids. The names are in the rank's detail. */
static void find_names(struct hang_group *group)
{
    const Wire__Detail *detail = part_rank_detail(group->first.rank->member);
    const Wire__Modules *modules = detail->modules;
    for (size_t i = 0; modules && i < modules->n_path; i++)
        if (id_of_module(modules->path[i], modules->build_id[i]) == group->first.module) {
            group->module = modules->path[i];
            group->build_id = modules->build_id[i];
        }
    const Wire__Communicators *communicators = detail->communicators;
    for (size_t i = 0; communicators && group->communicator && i < communicators->n_id; i++)
        if (communicators->id[i] == group->communicator) {
            group->communicator_name = communicators->name[i];
            group->communicator_size = communicators->size[i];
        }
}

/* `ranks` has room for `count` ranks. */
static struct hang_group group_from(const struct rank_position *positions, size_t count,
                                    uint32_t *ranks)
{
    struct hang_group group = {.first = *positions,
                               .ranks = (uint32_t)count,
                               .communicator = positions->communicator,
                               .tag = positions->tag};
    size_t awaited = 0;
    for (const struct rank_position *at = positions; at < positions + count; at++) {
        if (!isnan(at->for_s))
            spread_add(&group.for_s, at->for_s, at->rank->rank);
        if (at->communicator != positions->communicator)
            group.communicator = 0;
        if (at->tag != positions->tag)
            group.tag = SEGMENT_NO_TAG;
        group.awaits_any |= at->awaited == WIRE__AWAITED__AWAITED_ANY_SOURCE;
        group.awaits_several |= at->awaited == WIRE__AWAITED__AWAITED_SEVERAL;
        if (at->awaited_rank >= 0)
            ranks[awaited++] = (uint32_t)at->awaited_rank;
    }
    group.awaited_list = ranges_of(ranks, awaited);
    for (size_t i = 0; i < count; i++)
        ranks[i] = positions[i].rank->rank;
    group.rank_list = ranges_of(ranks, count);
    find_names(&group);
    return group;
}

int hang_group_ranks(struct hang *hang, struct rank_position *positions, size_t count,
                     struct arena *arena, struct error *err)
{
    qsort(positions, count, sizeof *positions, by_place_then_rank);
    size_t groups = 0;
    for (size_t i = 0; i < count; i++)
        groups += i == 0 || by_place(&positions[i - 1], &positions[i]) != 0;
    for (size_t i = count; i-- > 0;)
        hang->mismatch = positions[i].unreceived_tag >= 0 ? &positions[i] : hang->mismatch;
    uint32_t *ranks;
    if (!ARENA_ROWS(arena, hang->groups, groups, err) || !ARENA_ROWS(arena, ranks, count, err) ||
        !ARENA_ROWS(arena, hang->odd, count, err))
        return -1;
    for (size_t first = 0, next = 1; first < count; first = next++) {
        while (next < count && by_place(&positions[first], &positions[next]) == 0)
            next++;
        hang->groups[hang->group_count++] = group_from(positions + first, next - first, ranks);
    }
    qsort(hang->groups, groups, sizeof *hang->groups, odd_then_largest);
    for (; hang->odd_ranks < count && positions[hang->odd_ranks].odd; hang->odd_ranks++) {
        hang->odd[hang->odd_ranks] = positions[hang->odd_ranks].rank;
        ranks[hang->odd_ranks] = positions[hang->odd_ranks].rank->rank;
    }
    hang->odd_list = ranges_of(ranks, hang->odd_ranks);
    return 0;
}
