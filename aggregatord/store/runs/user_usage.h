/* user_usage.h - about how much of the disk each run takes, and so each user. The estimates decide
 * whose data is evicted, and give the rate of growth. No limit depends on them. */
#pragma once

#include "aggregatord/store/sqlite/database.h"
#include "proto/frame.h"

/* Before the frame of a run's part is stored. */
void user_usage_add_frame(struct database *database, int64_t run_id, int64_t part_id,
                          const struct frame *frame);

/* For a frame of a running run that has lost its timeline: a larger store would have kept it. */
void user_usage_drop_timeline(struct database *database, const struct frame *frame);

/* Once all of an ended run's rows are written. `again` says that they had been before. */
void user_usage_add_rows(struct database *database, int64_t run_id, bool again);

/* What the run takes once only its summary is left. */
int64_t user_usage_summary_bytes(struct database *database, int64_t run_id);
