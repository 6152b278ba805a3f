/* part_totals.h - each part's sums, kept in its row so that a run can be listed without decoding
 * its records. A failure fails the transaction. */
#pragma once

#include "aggregatord/analysis/figures/part_totals.h"
#include "aggregatord/store/runs/load.h"
#include "proto/limits.h"

/* For each detail that is stored. */
void part_totals_store_names(struct database *database, int64_t part_id,
                             const Wire__Detail *detail);

/* For the part's newest totals record or detail. */
void part_totals_store(struct database *database, int64_t part_id, const Wire__Record *record);

struct stored_listing {
    struct listing listing;
    char programs[LIMIT_TEXT_BYTES];
    char label[LIMIT_TEXT_BYTES];
};

/* False if the run's records are needed: a part has no sums, two share a node and so perhaps a
 * rank, or they differ in program or label. */
bool part_totals_load_listing(const struct reader *reader, int64_t run_id,
                              struct stored_listing *stored);
