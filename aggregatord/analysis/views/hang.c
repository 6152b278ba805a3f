/* hang.c - the view of where the ranks of a hung run are. */
#include "aggregatord/analysis/views/rows.h"

#include "aggregatord/analysis/figures/functions.h"
#include "aggregatord/analysis/figures/paths.h"
#include "aggregatord/analysis/findings/ending.h"
#include "aggregatord/analysis/hang/hang.h"
#include "aggregatord/analysis/model/membership.h"

enum { GROUPS_MOST = 1000 };

static const char *const cause_names[] = {
    [HANG_CYCLE] = "cycle",         [HANG_DIED] = "died",       [HANG_OUTSIDE] = "outside",
    [HANG_FINALIZED] = "finalized", [HANG_ABSENT] = "absent",   [HANG_ELSEWHERE] = "elsewhere",
    [HANG_TOGETHER] = "together",   [HANG_STOPPED] = "stopped",
};

static const char *const place_names[] = {
    [PLACE_IN_CALL] = "in-call",   [PLACE_OUTSIDE] = "outside",     [PLACE_DEAD] = "dead",
    [PLACE_FINISHED] = "finished", [PLACE_UNWATCHED] = "unwatched", [PLACE_STOPPED] = "stopped",
};

// clang-format off
#define HANG_GROUP_COLUMNS(X)                                                         \
    X("odd", json_boolean(first->odd)),                                               \
    X("ranks", count(group->ranks)),                                                  \
    X("rank_list", text(group->rank_list.text)),                                      \
    X("first_node", text(whole->nodes[first->rank->node].name)),                      \
    X("where", text(place_names[first->place])),                                      \
    X("function", text(first->function ? function_row(first->function).name : NULL)), \
    PLACE_COLUMNS(X, group->module, group->build_id, first->offset),                  \
    X("communicator", text(group->communicator_name)),                                \
    X("communicator_id", communicator_id(group->communicator)),                       \
    X("communicator_size",                                                            \
      rounded(group->communicator_size ? (double)group->communicator_size : NAN)),    \
    X("mean_s", real(spread_mean(&group->for_s))),                                    \
    END_COLUMNS(X, "", &group->for_s),                                                \
    X("waits_for", text(group->awaited_list.text)),                                   \
    X("waits_for_any", json_boolean(group->awaits_any)),                              \
    X("waits_for_more", json_boolean(group->awaits_several)),                         \
    X("tag", group->tag >= 0 ? json_integer(group->tag) : json_null()),               \
    X("tag_is_any", json_boolean(group->tag == SEGMENT_ANY_TAG)),                     \
    X("path", json_null())

/* As the view of paths gives them. Without a path there are none. */
static json_t *path_json(const struct rank_position *position)
{
    const Wire__Standstill *tables = part_rank_detail(position->rank->member)->standstill;
    json_t *frames = json_array();
    uint32_t row = position->path;
    for (size_t depth = 0; row && depth < PATH_DEPTH_MOST; depth++) {
        const struct path_frame frame = path_frame_at(tables->frames, tables->modules, row - 1);
        if (!path_frame_is_known(&frame))
            break;
        frames = array_with(frames, rows_frame(&frame));
        row = frame.caller;
    }
    return OBJECT({"frames", frames}, {"is_cut", json_boolean(row)});
}

static json_t *group_json(const void *context, size_t index)
{
    const struct figures *whole = context;
    const struct hang_group *group = &whole->hang->groups[index];
    const struct rank_position *first = &group->first;
    return object_with(OBJECT(HANG_GROUP_COLUMNS(AS_FIELD)), path_json(first));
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

static json_t *build_hang(const struct analysis *analysis)
{
    return OBJECT({"hang", analysis->whole->hang ? hang_json(analysis->whole) : json_null()});
}

#define RANKS_AND_CALL                                                  \
    COLUMN("ranks", "Ranks", UNIT_COUNT), COLUMN("rank_list", "Which"), \
    COLUMN("=call", "In", UNIT_ID)
#define AWAITED                                                \
    COLUMN("=awaited", "Waits for", UNIT_TEXT, SHOW_IF_KNOWN), \
    COLUMN("=tag", "Tag", UNIT_TEXT, SHOW_IF_KNOWN),           \
    COLUMN("=call_communicator", "Communicator", UNIT_TEXT, SHOW_IF_KNOWN)

const struct column hang_text[] = {
    COLUMN("=odd_mark", "", UNIT_TEXT, SHOW_IF_VARIED), RANKS_AND_CALL,
    COLUMN("=site", "Site", UNIT_TEXT, SHOW_IF_KNOWN), COLUMN("min_s", "For", UNIT_SECONDS),
    AWAITED, {0}};

const struct view hang_view = {
    "hang", "hang", build_hang, .kept = KEPT_WITH_SUMMARY, .in_summary = true,
    .tables = VIEW_TABLES({
        "hang", COLUMNS(HANG_GROUP_COLUMNS(AS_COLUMN)), .key = "hang.groups", .request = "summary",
        .text = {"Where the ranks are, and for how long at least; '->' marks the odd ones out",
                 .columns = hang_text},
        .page = {"Where the ranks are", .columns = COLUMNS(
            COLUMN("odd", "Odd one out", UNIT_YES_NO), RANKS_AND_CALL, COLUMN("caller", "Caller"),
            COLUMN("=place", "Place"), COLUMN("min_s", "For at least", UNIT_SECONDS), AWAITED,
            COLUMN("path", "Call path", UNIT_TEXT, SHOW_IF_KNOWN))}}),
};
// clang-format on
