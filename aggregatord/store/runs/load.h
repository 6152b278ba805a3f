/* load.h - a run's stored records, handed to the analysis. */
#pragma once

#include "aggregatord/analysis/model/run.h"
#include "aggregatord/store/sqlite/database.h"
#include "proto/codec.h"

struct reader {
    struct database *database;
    struct codec *codec;
    /* Where no daemon may be there to mark it, a live part last heard before this is silent. */
    double silent_before_unix_s;
};

/* SQL for a row of parts, with the reader's silent_before_unix_s as ?2. */
#define LOAD_PART_IS_SILENT "status = 'silent' OR (status = 'live' AND heard_unix_s < ?2)"

/* Bits of a set: what to load beside the totals and the lean tables. */
enum { LOAD_TIMELINE = 1, LOAD_BREAKDOWNS = 2 };

/* NULL fails the transaction. */
struct run *load_run(const struct reader *reader, int64_t run_id, unsigned extras);

/* Whether a part of the run is still reporting. */
bool load_is_live(const struct reader *reader, int64_t run_id);

int64_t load_collected_bytes(struct database *database, int64_t run_id);
