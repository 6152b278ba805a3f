/* pace.h - what the time goes to in which even the slowest rank is in MPI.
 *
 * The rank that waits least sets the pace: it is the one that computes, moves data and does I/O for
 * longest. Its wait is what the ranks lose by taking turns. The slowest rank's further wait follows
 * from the pacesetter's transfers and files, and so counts as those. */
#pragma once

#include "aggregatord/analysis/model/instant_note.h"

struct pace {
    const struct rank_figures *setter; /* NULL if MPI time is not split */
    struct time_split split;           /* of the slowest rank's MPI time */
    double most_wait_s;                /* of a rank that shares the pace with the setter */
};

/* The figures must have a slowest rank. */
struct pace pace_of(const struct figures *figures);

/* Whether the note is of a rank that sets the pace, or all but does. */
bool pace_has_note(const struct pace *pace, const struct figures *figures,
                   const struct instant_note *note);
