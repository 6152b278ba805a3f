/* part_totals.h - a few sums over a part's ranks, from which a run is listed without its records.
 */
#pragma once

#include "aggregatord/analysis/model/figures.h"

struct part_totals {
    uint32_t ranks;
    enum run_state state;
    uint32_t cap;
    double as_of_s;
    double open_s; /* since the window of its slowest rank opened */
    double wall_s;
    double mpi_s; /* these two are sums */
    double compute_s;
    double most_compute_s;
    uint64_t calls;
    uint64_t other_thread_calls;
};

/* False if sums cannot stand for the ranks: they differ in state or cap, or some have been paused
 * or wait for their window. */
bool part_totals_of(const Wire__Record *record, struct part_totals *sums);

/* What /v1/jobs shows of a run. */
struct listing {
    enum run_state state;
    uint32_t ranks_seen;
    uint32_t nodes;
    double rank_seconds;
    double wall_s;
    double mpi_pct;
    double load_balance;
};

struct listing listing_of_figures(const struct figures *figures);

/* Each part must be on a node of its own. One that is behind the others is scaled as a whole, where
 * the figures scale each rank, so the load balance may differ in its last digits. */
struct listing listing_of_totals(const struct part_totals *parts, size_t count);
