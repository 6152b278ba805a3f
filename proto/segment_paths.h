/* segment_paths.h - the main thread's call paths: a tree of frames for its sampled instants and its
 * sampled stacks, and the path of its call in progress.
 * Rows count from 1. Once they are used, only their links and samples change. */
#pragma once

#include "common/hash.h"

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
    uint32_t samples; /* of segment_sampling.h's stacks, outside MPI, with this frame innermost */
};

/* A function of a script. */
struct segment_routine {
    char file[PATH_FILE_BYTES];
    char name[PATH_NAME_BYTES];
};

static inline uint64_t segment_routine_digest(const struct segment_routine *routine)
{
    return hash_mix_text(hash_mix_text(0, routine->file), routine->name);
}

enum { SEGMENT_ANY_TAG = -1, SEGMENT_NO_TAG = -2 };

/* A call that may wait is shown as it begins, since the hook does not run again if it hangs. A spin
 * is shown again and again. So it is of the call in progress if that began no later. */
struct segment_shown_call {
    uint64_t at_ticks; /* 0 while the rest is written */
    uint64_t received; /* the lanes of instant.h, with the peer that it waits for */
    uint64_t site_word;
    uint64_t party_word;
    int32_t tag;
    uint16_t path; /* a row of the frames, or 0 */
    uint8_t only_receives;
};

/* The latest message to a peer on a communicator, until another pair takes its slot. */
struct segment_last_send {
    uint32_t peer;  /* a world rank plus 1 */
    uint32_t group; /* the lower half of the communicator's id */
    int32_t tag;
    uint8_t turn; /* in its lane */
};

enum { SEGMENT_LAST_SENDS = 64 };

struct segment_standstill {
    struct segment_last_send sends[SEGMENT_LAST_SENDS];
    struct segment_shown_call call;
    uint8_t has_doubts; /* some lane's count may differ from the peer's. Any thread may set it. */
};

struct segment_paths {
    struct segment_standstill standstill;
    struct segment_paths_used {
        uint32_t frames;
        uint32_t routines;
    } used;
    struct segment_frame frames[PATH_FRAMES_MOST];
    struct segment_routine routines[PATH_ROUTINES_MOST];
};
