/* segment_paths.h - the call paths of a rank's sampled instants, as a tree of frames.
 * Rows count from 1, and are never changed once they are used, but for the hook's own links. */
#pragma once

#include <stdint.h>

enum {
    PATH_DEPTH_MOST = 128,
    PATH_FRAMES_MOST = 16384,
    PATH_ROUTINES_MOST = 1024,
    PATH_FILE_BYTES = 384,
    PATH_NAME_BYTES = 128,
};

/* With neither a module nor a routine, it stands for callers that are not known. */
struct path_place {
    uint32_t offset;  /* as in a site; in a routine, the line */
    uint16_t module;  /* a row of the labels */
    uint16_t routine; /* or of the routines */
};

struct segment_frame {
    struct path_place place;
    uint16_t caller; /* an earlier row, or 0 */
    uint16_t first_callee;
    uint16_t next_of_caller;
};

/* A function of a script. */
struct segment_routine {
    char file[PATH_FILE_BYTES];
    char name[PATH_NAME_BYTES];
};

struct segment_paths {
    struct segment_paths_used {
        uint32_t frames;
        uint32_t routines;
    } used;
    struct segment_frame frames[PATH_FRAMES_MOST];
    struct segment_routine routines[PATH_ROUTINES_MOST];
};
