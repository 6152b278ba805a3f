/* paths.c - the view of call paths. */
#include "aggregatord/analysis/views/rows.h"

#include "aggregatord/analysis/figures/functions.h"
#include "aggregatord/analysis/figures/group.h"
#include "aggregatord/analysis/figures/paths.h"
#include "proto/segment_paths.h"

enum { ROWS_MOST = 1000 };

struct path_rows {
    const struct paths *paths;
    const struct breakdowns *sites;
};

static bool is_known(const struct path_frame *frame)
{
    return frame->module || frame->file;
}

static json_t *frame_json(const struct path_frame *frame)
{
    json_t *place = OBJECT(PLACE_COLUMNS(AS_FIELD, frame->module, frame->build_id, frame->offset));
    return frame->module
               ? place
               : object_with(place,
                             OBJECT({"caller", text(frame->function)}, {"file", text(frame->file)},
                                    {"line", frame->offset ? count(frame->offset) : json_null()}));
}

/* Up to the first caller that is not known. */
static json_t *frames_of(const struct paths *paths, uint32_t row, bool *is_cut)
{
    json_t *frames = json_array();
    *is_cut = !row;
    for (size_t depth = 0; row && depth < PATH_DEPTH_MOST && is_known(&paths->frames[row - 1]);
         depth++, row = paths->frames[row - 1].caller)
        frames = array_with(frames, frame_json(&paths->frames[row - 1]));
    *is_cut |= row != 0;
    return frames;
}

// clang-format off
/* aggctl fills in the place, with the frame that leads, the routine, and the path as one text. */
#define PATH_COLUMNS(X)                                                  \
    X("function", text(function_row(path->function).name)),              \
    PLACE_COLUMNS(X, (const char *)NULL, NULL, 0),                       \
    X("routine", json_null()),                                           \
    X("time_s", real(time_s)),                                           \
    X("mpi_time_pct", real(100 * fraction(time_s, rows->sites->mpi_s))), \
    SPLIT_COLUMNS(X, split),                                             \
    X("samples", count(path->samples)),                                  \
    X("is_cut", json_boolean(is_cut)),                                   \
    X("path", json_null())
// clang-format on

static json_t *row_json(const void *context, size_t index)
{
    const struct path_rows *rows = context;
    const struct path *path = &rows->paths->rows[index];
    const double time_s = time_split_sum(path->split);
    const struct time_split split = rows->sites->are_split ? path->split : TIME_SPLIT_UNKNOWN;
    bool is_cut;
    json_t *frames = frames_of(rows->paths, path->frame, &is_cut);
    return OBJECT(PATH_COLUMNS(AS_FIELD), {"frames", frames});
}

static json_t *build_paths(const struct analysis *analysis)
{
    struct paths *paths = paths_create(analysis->figures, analysis->breakdowns);
    if (!paths)
        return NULL;
    const size_t given = min_u64(paths->count, ROWS_MOST);
    double rest_s = 0;
    for (size_t i = given; i < paths->count; i++)
        rest_s += time_split_sum(paths->rows[i].split);
    json_t *keys = OBJECT(
        {"paths", array_of(&(struct path_rows){paths, analysis->breakdowns}, given, row_json)},
        {"paths_left_out", count(paths->count - given)},
        {"paths_rest", OBJECT({"time_s", real(rest_s)})}, {"path_ranks", count(paths->ranks)});
    paths_destroy(paths);
    return keys;
}

// clang-format off
#define FUNCTION COLUMN("function", "Function", UNIT_ID)
#define PLACE COLUMN("=place", "Place")
#define SHARE COLUMN("mpi_time_pct", "Of MPI", UNIT_PERCENT)
#define WAIT COLUMN("wait_s", "Wait", UNIT_SECONDS, SHOW_IF_KNOWN)

const struct view paths_view = {
    "paths", "paths paths_left_out paths_rest path_ranks", build_paths,
    .needs = NEEDS_BREAKDOWNS, .in_page = true,
    .tables = VIEW_TABLES({
        "paths", COLUMNS(PATH_COLUMNS(AS_COLUMN)),
        .text = {"Call paths, summed over ranks, each by the frame that tells it apart",
                 COLUMNS(FUNCTION, COLUMN("=caller", "From", UNIT_TEXT, SHOW_IF_KNOWN), PLACE,
                         COLUMN("=routine", "By way of", UNIT_TEXT, SHOW_IF_KNOWN),
                         COLUMN("time_s", "Time", UNIT_SECONDS), SHARE, WAIT)},
        .page = {"Call paths", "Sums over ranks. Each is named by the frame that tells it apart.",
                 .barred_key = "time_s",
                 COLUMNS(FUNCTION, COLUMN("caller", "From"), PLACE, COLUMN("routine", "By way of"),
                         COLUMN("time_s", "Time of all ranks", UNIT_SECONDS), SHARE, WAIT)}}),
};
// clang-format on
