/* paths.h - time by call path: each site's time, shared out by the instants that fell in it, and
 * with --hotspots the main threads' compute. */
#pragma once

#include "aggregatord/analysis/figures/breakdowns.h"
#include "common/key_index.h"
#include "proto/segment_paths.h"

/* With neither a module nor a file, it stands for callers that are not known. */
struct path_frame {
    uint32_t caller; /* a row of the frames plus 1, or 0 */
    uint64_t offset; /* in a script, the line */
    const char *module;
    const char *build_id;
    const char *file; /* these two are of a script */
    const char *function;
};

static inline bool path_frame_is_known(const struct path_frame *frame)
{
    return frame->module || frame->file;
}

/* A row of a detail's frames. Its texts and its caller's row are the detail's. */
struct path_frame path_frame_at(const Wire__Frames *table, const Wire__Modules *modules,
                                size_t row);

/* Of its module or routine. */
uint64_t path_frame_digest(const struct path_frame *frame);

struct path {
    uint32_t function;
    uint32_t frame; /* the innermost, as `caller`; 0 for a site that is not known */
    const struct breakdown_row *site;
    uint32_t samples;
    struct time_split split;
};

struct compute_path {
    uint32_t frame; /* as in a path; 0 for the stacks that have no row of their own */
    uint64_t samples;
    double time_s;
    double slowest_s; /* of that, on the slowest sampled rank */
    double peers_s;   /* and on the others of its program */
};

struct paths {
    struct path *rows; /* most time first */
    size_t count;
    struct path_frame *frames;
    uint32_t ranks; /* of the figures', those whose agent sent paths */

    struct compute_path *compute; /* most time first */
    size_t compute_count;
    uint32_t stack_ranks;               /* those that have stacks */
    const struct rank_figures *slowest; /* NULL unless it and a peer have stacks */
    uint32_t peer_count;

    bool has_slowest;
    struct key_index frame_keys, path_keys, compute_keys;
    struct arena texts;
};

/* The rows add up to the sites', but for MPI_Init and MPI_Finalize. The breakdowns must outlive
 * them. `slowest` is of the sampled ranks, or NULL. NULL when out of memory. */
struct paths *paths_create(const struct figures *figures, const struct breakdowns *breakdowns,
                           const struct rank_figures *slowest);
void paths_destroy(struct paths *paths);
