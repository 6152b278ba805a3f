/* stored_trace.h - the trace of a run that the store knows, whether it has ended or not. */
#pragma once

#include "aggregatord/store/sqlite/database.h"
#include "aggregatord/store/traces/trace_reader.h"

/* Sets *reader to a finished one, for the caller to destroy, or to NULL if the run has no trace.
 * The reader outlives the transaction. A failure, such as a file that may not be read, does not
 * fail the transaction. */
int stored_trace_open(struct database *database, int64_t run_id, struct trace_reader **reader,
                      struct error *err);

/* The sum of its files' sizes; 0 if it has none. */
uint64_t stored_trace_bytes(struct database *database, int64_t run_id);

/* Visits each part of the run, with or without a file. `visit` returns -1 to end the walk. */
typedef int (*stored_part_visitor)(void *context, const struct trace_part *part, struct error *err);
int stored_trace_parts(struct database *database, int64_t run_id, stored_part_visitor visit,
                       void *context, struct error *err);

/* 0 if the part has no file. */
uint64_t stored_trace_part_bytes(const struct database *database, uint64_t part);

/* Of the traces of all runs. */
uint64_t stored_trace_folder_bytes(const struct database *database);
