/* estimate.h - from a rank's notes to the split of all its MPI time, which is known exactly. */
#pragma once

#include "aggregatord/analysis/waits/notes.h"

/* Gives the notes of the figures' ranks their weights, and those ranks and the functions their
 * splits. Sets the waits' count of samples and its error. */
int estimate_splits(struct figures *figures, const struct run_notes *all, struct arena *scratch,
                    struct error *err);
