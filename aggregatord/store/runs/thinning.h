/* thinning.h - taking things away from a run. Readers see each step at once and as a whole; the
 * rows go later, in slices. */
#pragma once

#include "aggregatord/store/sqlite/database.h"

/* What is left of a run, as runs.thinned has it. The last two have no row there. */
enum thinned {
    THINNED_NOT,
    THINNED_TIMELINE,
    THINNED_TO_SUMMARY,
    THINNED_TO_DELETED, /* deleted, but its late records are still recognised */
    THINNED_AWAY,
};

enum thinned thinning_of(struct database *database, int64_t run_id);

/* Thinning closes a run that has ended: its figures stay as they are, whatever arrives later. A
 * running run can lose only its timeline. */
void thinning_apply(struct database *database, int64_t run_id, enum thinned level);

/* Drops some silent parts that never had a detail. False if there are none. */
bool thinning_drop_strays(struct database *database, double heard_before_unix_s);

/* Deletes rows of thinned runs, and subtracts the work from *rows_left, in which a plain row counts
 * 1. False if there were none left. */
bool thinning_purge(struct database *database, size_t *rows_left);
