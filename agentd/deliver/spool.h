/* spool.h - records that the aggregator has not acknowledged, in order, within a budget. */
#pragma once

#include "agentd/base/loss_log.h"
#include "proto/frame.h"

enum { SPOOL_SMALLEST_BYTES = 32 * 1000 };

struct spool_backlog {
    size_t records;
    size_t records_in_flight;
    uint64_t bytes;
    uint64_t bytes_in_flight;
    uint64_t oldest_age_ns;
};

struct spool;

/* Makes and locks the folder, and takes up what an earlier agent left in it. */
struct spool *spool_create(const char *folder, uint64_t max_bytes, struct loss_log *loss_log,
                           struct error *err);
void spool_destroy(struct spool *spool);

/* Logs a change, with what it deletes. */
void spool_set_budget(struct spool *spool, uint64_t max_bytes);

/* A larger record would be lost even in an empty spool. */
uint64_t spool_largest_record_bytes(const struct spool *spool);

/* Returns -1 if the new record itself was evicted. */
int spool_append(struct spool *spool, const struct frame *frame);

/* Gives the oldest unsent record, and marks it as in flight. The frame lasts until the next
 * call. */
bool spool_next(struct spool *spool, struct frame *frame);

/* Removes the oldest `count` records in flight. */
void spool_acknowledge(struct spool *spool, size_t count);

/* The link is lost: nothing is in flight any more. */
void spool_rewind(struct spool *spool);

struct spool_backlog spool_backlog(const struct spool *spool);
