/* placement.h - which run a part belongs to. */
#pragma once

#include "aggregatord/store/sqlite/database.h"

#include <wire.pb-c.h>

/* Parts whose starts are further apart are of different runs, unless they share a process. It
 * allows for a wrong clock and a slow MPI_Init together. */
enum { PLACEMENT_START_GAP_S = 15 * 60 };

struct unplaced_part {
    int64_t part_id;
    int64_t run_id;             /* where its earlier details put it, or 0 */
    const Wire__Record *record; /* a detail */
    double clock_offset_s;      /* how far its node's clock is ahead of ours */
};

/* Whether the detail's launch is that of the run. */
bool placement_agrees(struct database *database, int64_t run_id, const Wire__Launch *launch);

/* Whether the run takes no more records, having been thinned after its end, or deleted. */
bool placement_is_closed(struct database *database, int64_t run_id);

/* A run's user is the uid in digits until any node has looked up the name. */
void placement_name_user(struct database *database, int64_t run_id, const Wire__Launch *launch);

/* Adds the part's ranks to a run, a new one if need be, and returns its id. A part moves if its
 * newest ranks show that it was put in the wrong run. A closed or deleted run is not changed. */
int64_t placement_assign(struct database *database, const struct unplaced_part *part);

/* Makes room for runs of the job that are not in this database. It does nothing to another job's.
 */
void placement_raise_number(struct database *database, int64_t run_id, const char *job,
                            uint64_t by);
