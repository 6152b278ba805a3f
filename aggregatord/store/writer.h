/* writer.h - the thread that makes all of the daemon's changes to the database. */
#pragma once

#include "aggregatord/store/retention/limits.h"
#include "aggregatord/store/runs/finished_run.h"
#include "aggregatord/store/sqlite/open.h"

#include <sys/queue.h>

/* One record on its way to the disk and back, allocated with malloc. */
struct delivery {
    STAILQ_ENTRY(delivery) next;
    void *sender;
    double clock_offset_s;
    bool refused;
    char reason[160];
    size_t size;
    uint8_t frame[];
};

STAILQ_HEAD(deliveries, delivery);

struct writer;

/* `committed` is called on the writer's thread, when there are deliveries to collect. */
struct writer *writer_create(struct owned_file *file, const struct store_limits *limits,
                             void (*committed)(void *context), void *context, struct error *err);
/* Frees the deliveries that it still has; none of them was acknowledged. */
void writer_destroy(struct writer *writer);

/* Ends the thread, and makes the blocking calls below return false. */
void writer_stop(struct writer *writer);

/* From any thread, with limits from retention_plan. They apply within a second. */
void writer_set_limits(struct writer *writer, const struct store_limits *limits);
struct store_limits writer_limits(struct writer *writer);

void writer_submit(struct writer *writer, struct delivery *delivery);
/* Appends the deliveries that are now durable or refused, in the order of their submission. */
void writer_collect(struct writer *writer, struct deliveries *done);

/* The run's trace has grown, so its summary is due again. */
void writer_invalidate(struct writer *writer, int64_t run_id);

/* Why the last attempt to write failed, in valid UTF-8; empty if it did not. */
struct error writer_failure(struct writer *writer);

/* Takes the summary, and waits while there are many to write. */
bool writer_submit_summary(struct writer *writer, struct finished_run *summary);
/* Waits until there have been more commits than *seen, and updates that. */
bool writer_await_commit(struct writer *writer, uint64_t *seen);
