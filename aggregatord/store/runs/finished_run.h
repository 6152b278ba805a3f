/* finished_run.h - the plain rows and the documents of a run that has no live part left. They can
 * be worked out on one connection and written, a slice at a time, on another. */
#pragma once

#include "aggregatord/store/runs/load.h"

/* Says that the run's parts have changed: it counts as running until its rows are written anew.
 * A closed run stays as it is. */
void finished_run_invalidate(struct database *database, int64_t run_id);

struct finished_run;

/* The first run whose summary is due after *ticket, which it advances. NULL if none is, or on a
 * failure, which fails the transaction. */
struct finished_run *finished_run_create_next(const struct reader *reader, int64_t *ticket);
void finished_run_destroy(struct finished_run *summary);

/* The same in two steps. The second takes longer and needs no transaction, so it blocks no
 * checkpoint. */
struct finished_run *finished_run_load_next(const struct reader *reader, int64_t *ticket);
uint64_t finished_run_trace_bytes(const struct finished_run *summary); /* still to be replayed */
int finished_run_work_out(struct finished_run *summary, struct error *err);

size_t finished_run_rows(const struct finished_run *summary);

/* Changes at most about *rows_left rows, and subtracts them. True once there is no more to do. */
bool finished_run_write_slice(struct finished_run *summary, struct database *database,
                              size_t *rows_left);

/* For a store with no room for the ranks' rows: the run is thinned to its summary once written. */
void finished_run_omit_ranks(struct finished_run *summary);

/* Starts over, after a slice was not committed. */
void finished_run_rewind(struct finished_run *summary);
