/* port_totals.h - the bytes that each node's ports have moved under collected runs, by kind of
 * port. The counts never fall. A failure fails the transaction. */
#pragma once

#include "aggregatord/analysis/figures/ports.h"
#include "aggregatord/store/runs/intake.h"

enum meter_direction { METER_TX, METER_RX, METER_DIRECTIONS };

struct meter_reading {
    double unix_s;     /* up to when the ports were read, on the node's clock */
    double covered_ns; /* summed over the ports; it stops at a cap and in a pause */
    double bytes[PORT_KIND_COUNT][METER_DIRECTIONS];
};

/* For the part's newest tick or detail, after its digest. */
void meters_note(struct database *database, int64_t part_id, const Wire__Record *record, bool final,
                 const struct arrival *arrival);

sqlite3_stmt *meters_query(struct database *database);
/* The next of those rows. *node lasts until the one after. */
bool meters_next(struct database *database, sqlite3_stmt *rows, const char **node,
                 struct meter_reading *reading);
