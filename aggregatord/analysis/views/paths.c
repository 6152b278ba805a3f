/* paths.c - the view of call paths. */
#include "aggregatord/analysis/views/rows.h"

#include "aggregatord/analysis/figures/functions.h"
#include "aggregatord/analysis/figures/group.h"
#include "aggregatord/analysis/figures/paths.h"
#include "aggregatord/analysis/notes/sampling.h"

enum { ROWS_MOST = 1000 };

struct path_rows {
    const struct paths *paths;
    const struct breakdowns *sites;
};

json_t *rows_frame(const struct path_frame *frame)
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
    for (size_t depth = 0;
         row && depth < PATH_DEPTH_MOST && path_frame_is_known(&paths->frames[row - 1]);
         depth++, row = paths->frames[row - 1].caller)
        frames = array_with(frames, rows_frame(&paths->frames[row - 1]));
    *is_cut |= row != 0;
    return frames;
}

/* What both kinds of path give. */
struct path_row {
    const char *function; /* NULL for compute */
    uint32_t frame;
    uint64_t samples;
    double time_s, mpi_share, slowest_extra_s;
    struct time_split split;
};

// clang-format off
/* aggctl fills in the place, with the frame that leads, the routine, and the path as one text. */
#define PATH_COLUMNS(X)                                \
    X("function", text(row.function)),                 \
    PLACE_COLUMNS(X, (const char *)NULL, NULL, 0),     \
    X("routine", json_null()),                         \
    X("time_s", real(row.time_s)),                     \
    X("mpi_time_pct", real(100 * row.mpi_share)),      \
    SPLIT_COLUMNS(X, row.split),                       \
    X("slowest_extra_s", real(row.slowest_extra_s)),   \
    X("samples", count(row.samples)),                  \
    X("is_cut", json_boolean(is_cut)),                 \
    X("path", json_null())
// clang-format on

static json_t *row_json(const struct paths *paths, struct path_row row)
{
    bool is_cut;
    json_t *frames = frames_of(paths, row.frame, &is_cut);
    return OBJECT(PATH_COLUMNS(AS_FIELD), {"frames", frames});
}

static json_t *call_json(const void *context, size_t index)
{
    const struct path_rows *rows = context;
    const struct path *path = &rows->paths->rows[index];
    const double time_s = time_split_sum(path->split);
    return row_json(rows->paths,
                    (struct path_row){function_row(path->function).name, path->frame, path->samples,
                                      time_s, fraction(time_s, rows->sites->mpi_s), NAN,
                                      rows->sites->are_split ? path->split : TIME_SPLIT_UNKNOWN});
}

static json_t *compute_json(const struct paths *paths, const struct compute_path *path)
{
    const double extra_s =
        paths->slowest ? path->slowest_s - path->peers_s / paths->peer_count : NAN;
    return row_json(paths, (struct path_row){NULL, path->frame, path->samples, path->time_s, NAN,
                                             extra_s, TIME_SPLIT_UNKNOWN});
}

static json_t *build_paths(const struct analysis *analysis)
{
    struct paths *paths = paths_create(analysis->figures, analysis->breakdowns,
                                       sampling_slowest_rank(analysis->figures));
    if (!paths)
        return NULL;
    json_t *rows = array_of(&(struct path_rows){paths, analysis->breakdowns},
                            min_u64(paths->count, ROWS_MOST), call_json);
    double rest_s = 0;
    for (size_t i = ROWS_MOST; i < paths->count; i++)
        rest_s += time_split_sum(paths->rows[i].split);
    for (size_t i = 0; i < paths->compute_count; i++)
        if (i < ROWS_MOST)
            rows = array_with(rows, compute_json(paths, &paths->compute[i]));
        else
            rest_s += paths->compute[i].time_s;
    const size_t left_out = paths->count + paths->compute_count - json_array_size(rows);
    json_t *keys =
        OBJECT({"paths", rows}, {"paths_left_out", count(left_out)},
               {"paths_rest", OBJECT({"time_s", real(rest_s)})},
               {"path_ranks", count(paths->ranks)}, {"stack_ranks", count(paths->stack_ranks)},
               {"stack_slowest_rank", paths->slowest ? count(paths->slowest->rank) : json_null()});
    paths_destroy(paths);
    return keys;
}

// clang-format off
#define FUNCTION COLUMN("=innermost", "Function", UNIT_ID)
#define PLACE COLUMN("=place", "Place")
#define SHARE COLUMN("mpi_time_pct", "Of MPI", UNIT_PERCENT)
#define WAIT COLUMN("wait_s", "Wait", UNIT_SECONDS, SHOW_IF_KNOWN)

const struct view paths_view = {
    "paths", "paths paths_left_out paths_rest path_ranks stack_ranks stack_slowest_rank", build_paths,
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
