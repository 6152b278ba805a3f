/* write_quota.h - begins and commits each of the writer's rounds, and says how much the round may
 * write within the store's limits. For the writer's thread. */
#pragma once

#include "aggregatord/store/retention/space.h"

struct write_quota;

struct write_quota *write_quota_create(struct owned_file *file, const struct store_limits *limits,
                                       struct error *err);
void write_quota_destroy(struct write_quota *quota);

/* Any connection may read these: the store's clock, and the last round's limits (0 if none). */
double write_quota_clock_s(struct database *database, const struct store_limits *limits);
struct store_limits write_quota_last_limits(struct database *database);

/* What a round may write. */
struct round_quota {
    size_t records;
    size_t bytes; /* the last record may go past it */
    size_t largest_record_bytes;
    size_t summary_rows;
    /* Above SPACE_TIGHT, waiting would not help: nothing more can be evicted. */
    enum fullness fullness;
    bool evicting; /* so the next round should follow at once */
};

/* Begins the round's transaction with a slice of eviction. On failure there is no transaction. */
int write_quota_begin(struct write_quota *quota, const struct store_limits *limits,
                      struct round_quota *allowed, struct error *err);

enum round_outcome {
    ROUND_WRITTEN,
    ROUND_TOO_LARGE, /* try again at once: the next quota is smaller */
    ROUND_FAILED,
};

enum round_outcome write_quota_commit(struct write_quota *quota, struct error *err);
