/* paths.h - MPI time by call path: each site's time, shared out by the instants that fell in it. */
#pragma once

#include "aggregatord/analysis/figures/breakdowns.h"
#include "common/key_index.h"

/* With neither a module nor a file, it stands for callers that are not known. */
struct path_frame {
    uint32_t caller; /* a row of the frames plus 1, or 0 */
    uint64_t offset; /* in a script, the line */
    const char *module;
    const char *build_id;
    const char *file; /* these two are of a script */
    const char *function;
};

struct path {
    uint32_t function;
    uint32_t frame; /* the innermost, as `caller`; 0 for a site that is not known */
    const struct breakdown_row *site;
    uint32_t samples;
    struct time_split split;
};

struct paths {
    struct path *rows; /* most time first */
    size_t count;
    struct path_frame *frames;
    uint32_t ranks; /* of the figures', those whose agent sent paths */

    struct key_index frame_keys, path_keys;
    struct arena texts;
};

/* The rows add up to the sites', but for MPI_Init and MPI_Finalize. The breakdowns must outlive
 * them. NULL when out of memory. */
struct paths *paths_create(const struct figures *figures, const struct breakdowns *breakdowns);
void paths_destroy(struct paths *paths);
