/* hang.c - where the ranks of a hung run are. */
#include "aggregatord/analysis/views/rows.h"

#include "aggregatord/analysis/figures/functions.h"
#include "aggregatord/analysis/findings/ending.h"
#include "aggregatord/analysis/hang/hang.h"
#include "aggregatord/analysis/views/json.h"

enum { GROUPS_MOST = 1000 };

static const char *const cause_names[] = {
    [HANG_CYCLE] = "cycle",         [HANG_DIED] = "died",     [HANG_OUTSIDE] = "outside",
    [HANG_FINALIZED] = "finalized", [HANG_ABSENT] = "absent", [HANG_ELSEWHERE] = "elsewhere",
    [HANG_TOGETHER] = "together",
};

static const char *const place_names[] = {
    [PLACE_IN_CALL] = "in-call",   [PLACE_OUTSIDE] = "outside",     [PLACE_DEAD] = "dead",
    [PLACE_FINISHED] = "finished", [PLACE_UNWATCHED] = "unwatched",
};

// clang-format off
static json_t *group_json(const void *context, size_t index)
{
    const struct figures *whole = context;
    const struct hang_group *group = &whole->hang->groups[index];
    const struct rank_position *first = &group->first;
    return OBJECT(
        {"odd", json_boolean(first->odd)},
        {"ranks", count(group->ranks)},
        {"rank_list", text(group->rank_list.text)},
        {"first_node", text(whole->nodes[first->rank->node].name)},
        {"where", text(place_names[first->place])},
        {"function", text(first->function ? function_row(first->function).name : NULL)},
        PLACE_FIELDS(group->module, group->build_id, first->offset),
        {"communicator", text(group->communicator_name)},
        {"communicator_id", communicator_id(group->communicator)},
        {"communicator_size", rounded(group->communicator_size ? (double)group->communicator_size : NAN)},
        {"mean_s", real(spread_mean(&group->for_s))},
        END_FIELDS("", &group->for_s),
        {"waits_for", text(group->awaited_list.text)},
        {"waits_for_any", json_boolean(group->awaits_any)},
        {"waits_for_more", json_boolean(group->awaits_several)});
}

static json_t *hang_json(const struct figures *whole)
{
    const struct hang *hang = whole->hang;
    const size_t given = hang->group_count < GROUPS_MOST ? hang->group_count : GROUPS_MOST;
    return OBJECT(
        {"cause", text(cause_names[hang->cause])},
        {"stalled_s", real(hang->stalled_s)},
        {"may_be_transfer", json_boolean(ending_may_be_transfer(whole))},
        {"odd_ranks", text(hang->odd_list.text)},
        {"groups", array_of(whole, given, group_json)},
        {"groups_left_out", count(hang->group_count - given)});
}
// clang-format on

json_t *rows_hang(const struct analysis *analysis)
{
    return OBJECT({"hang", analysis->whole->hang ? hang_json(analysis->whole) : json_null()});
}
