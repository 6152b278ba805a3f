/* write_quota.h - the budget's part in each of the writer's rounds. For the writer's thread. */
#pragma once

#include "aggregatord/store/retention/space.h"

struct keeper;

struct keeper *keeper_create(struct owned_file *file, const struct budget *budget,
                             struct error *err);
void keeper_destroy(struct keeper *keeper);

/* These two are for any reader. The store's clock; and the budget of the last round, which has 0
 * where there has been none. */
double keeper_clock_s(struct database *database, const struct budget *budget);
struct budget keeper_last_budget(struct database *database);

/* What a round may write. */
struct ration {
    size_t records;
    size_t bytes; /* the last record may go past it */
    size_t largest_record_bytes;
    size_t summary_rows;
    /* Above SPACE_TIGHT, waiting would not help: nothing more can be evicted. */
    enum fullness fullness;
    bool evicting; /* so the next round should follow at once */
};

/* Begins the round's transaction with a slice of eviction. On failure there is no transaction. */
int keeper_begin(struct keeper *keeper, const struct budget *budget, struct ration *ration,
                 struct error *err);

enum round_outcome {
    ROUND_WRITTEN,
    ROUND_TOO_LARGE, /* try again at once: the next ration is smaller */
    ROUND_FAILED,
};

enum round_outcome keeper_commit(struct keeper *keeper, struct error *err);
