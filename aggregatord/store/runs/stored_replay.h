/* stored_replay.h - a run's replay, which is worked out once and stored with its reports. */
#pragma once

#include "aggregatord/store/runs/stored_reports.h"
#include "aggregatord/store/traces/trace_reader.h"

/* Inside a transaction. NULL if the run has no trace, or with the cause left in the run. */
struct trace_reader *stored_replay_open(struct database *database, int64_t run_id, struct run *run);

/* Needs no transaction. Gives the run its replay, or the reason why there is none, and destroys the
 * reader, which may be NULL. */
void stored_replay_work_out(struct trace_reader *reader, struct run *run);

int stored_replay_pack(struct stored_report *stored, const struct replayed *replayed,
                       struct error *err);

bool stored_replay_exists(struct database *database, int64_t run_id);

/* NULL if there is none that this version can read. */
struct replayed *stored_replay_read(struct database *database, int64_t run_id);
