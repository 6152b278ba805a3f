/* port_totals.h - the bytes that each node's ports have moved under collected runs, by kind of
 * port. The counts never fall. A failure fails the transaction. */
#pragma once

#include "aggregatord/analysis/figures/ports.h"
#include "aggregatord/store/runs/intake.h"

enum port_direction { DIRECTION_TX, DIRECTION_RX, DIRECTION_COUNT };

struct port_totals {
    double unix_s;     /* up to when the ports were read, on the node's clock */
    double covered_ns; /* summed over the ports; it stops at a cap and in a pause */
    double bytes[PORT_KIND_COUNT][DIRECTION_COUNT];
};

/* For the part's newest totals record or detail, after part_totals_store. */
void port_totals_store(struct database *database, int64_t part_id, const Wire__Record *record,
                       bool final, const struct intake_context *intake);

sqlite3_stmt *port_totals_query(struct database *database);
/* The next of those rows. *node lasts until the one after. */
bool port_totals_next(struct database *database, sqlite3_stmt *rows, const char **node,
                      struct port_totals *reading);
