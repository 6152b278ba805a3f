/* intake.h - stores records from a link or a folder, within the caller's transaction. */
#pragma once

#include "aggregatord/store/sqlite/database.h"
#include "proto/codec.h"

#define INTAKE_FULL "running runs fill the aggregator's --max-size; raise it"

struct intake_context {
    double heard_unix_s;   /* when the part was last known to be alive */
    double clock_offset_s; /* how far its node's clock is ahead of ours */
    bool store_is_full;    /* so that a part that has no run yet is refused */
};

/* Fails only to refuse the record; a fault of the database shows at the commit. A record that is a
 * repeat, is superseded or is of a closed run is accepted undecoded, and changes nothing. */
int intake_record(struct database *database, struct codec *codec, const struct frame *frame,
                  const struct intake_context *intake, struct error *refusal);

/* For a caller that skips superseded records: the bytes of all of the part's records so far. */
void intake_credit_bytes(struct database *database, uint64_t part, uint64_t collected_bytes);

/* The id of the part's run; 0 if it has had no detail. */
int64_t intake_run_of(struct database *database, uint64_t part);
