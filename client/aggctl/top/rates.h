/* rates.h - what ranks have done lately, from one refresh to the next. No I/O. */
#pragma once

#include <jansson.h>
#include <stdint.h>

enum { RATES_WINDOW_S = 5 };

/* All zeros to begin with. */
struct rates {
    json_t *run; /* that the readings are of */
    struct rank_readings *ranks;
    size_t count;
    json_t *history; /* a row with `recent_mpi_pct` for each of the last refreshes, oldest first */
};

/* Gives each of the report's ranks, which are in rank order, `doing`, `odd`, `recent_s`,
 * `recent_mpi_pct` and `recent_compute_pct`, and gives the report `recent_s`, `recent_mpi_pct`,
 * `mpi_pct` and `doing[]`. Another run starts afresh. Fails for lack of memory. */
int rates_update(struct rates *rates, json_t *report);
void rates_release(struct rates *rates);

enum rank_order { ORDER_TROUBLE, ORDER_MPI, ORDER_RANK, ORDER_COUNT };

/* A new array of those ranks. */
json_t *rates_sorted(const json_t *ranks, enum rank_order order);

/* How long to wait after a fetch that took this long. */
uint64_t rates_pause_ns(uint64_t interval_ns, uint64_t took_ns);
