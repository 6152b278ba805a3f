/* space.h - keeps the daemon's files within their shares of --max-size. For the writer's thread. */
#pragma once

#include "aggregatord/store/retention/limits.h"
#include "aggregatord/store/sqlite/checkpoint.h"

/* Between transactions: sets the hard limits, and starts a checkpoint when one is due. Fails if the
 * next transaction has to wait. `waiting` says that the last one did. */
int space_prepare(struct owned_file *file, struct checkpoint *checkpoint,
                  const struct shares *shares, bool waiting, struct error *err);

uint64_t space_used_bytes(struct database *database);

/* How many bytes of runs, as user_usage.c counts them, fit in this room. What the file takes
 * besides is measured: its deleted runs, its tables' first pages, and the error of that count. */
double space_room_for_runs(struct database *database, uint64_t room_bytes);

/* How full the database file is. Each level leaves room for what write_quota.c then allows. */
enum fullness {
    SPACE_AMPLE,
    SPACE_TIGHT, /* time to evict */
    SPACE_SHORT, /* new data has to wait for that */
    SPACE_NONE,
};

enum fullness space_fullness(struct database *database, const struct shares *shares);

/* Gives up to `most_pages` free pages back to the file system. False if there were none. */
bool space_shrink(struct database *database, const struct shares *shares, size_t most_pages);
