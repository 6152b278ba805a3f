/* notes.h - the ranks' notes of the instants that all of them have kept. */
#pragma once

#include "aggregatord/analysis/model/instant_note.h"

struct rank_notes {
    uint32_t first; /* of run_notes.notes */
    uint32_t count;
    uint32_t stopped; /* of those, the ones that fell in a suspension */
    /* Where it has no note, it has left the call in question, or has made none since. */
    bool is_whole;
};

struct run_notes {
    struct instant_note *notes; /* by rank, in order of time */
    size_t count;
    struct rank_notes *ranks; /* by world rank */
    uint32_t world_size;
    bool has_anchors; /* its ranks are on several nodes */
    struct instant_note **by_instant;
    uint32_t *instant_starts; /* into that: one for each instant, and the end */
    uint32_t instant_count;
};

/* The notes themselves belong to the figures. */
int run_notes_read(struct run_notes *all, struct figures *figures, struct arena *scratch,
                   struct error *err);

/* For a walk through by_instant that has come to `index`. The notes of one instant lie far apart in
 * every column, so without this the walk mostly waits for memory. */
void run_notes_prefetch(const struct run_notes *all, size_t index);
void note_prefetch_peers(const struct instant_note *note);
