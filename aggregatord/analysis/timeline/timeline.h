/* timeline.h - the ranks' and the ports' timelines, cut into intervals that all of them share. */
#pragma once

#include "aggregatord/analysis/figures/ports.h"

#define US_PER_S 1e6
#define SAME_TIME_S 1e-5 /* points are whole microseconds */

enum { READABLE_INTERVALS = 40 };

struct interval {
    double start_s;
    double end_s;
    uint32_t ranks; /* those known in this interval; the next fields are sums over them */
    double window_s;
    double compute_s;
    double most_compute_s; /* summed over its slices, if it has any */
    double slice_s;        /* their length, or 0 */
    double sent_bytes;
    double tx_bytes_per_s[PORT_KIND_COUNT]; /* NaN where no port of the kind was read */
};

struct timeline {
    double start_s; /* when the first window opened */
    size_t count;
    struct point *shares; /* scratch, one for each interval, in the same allocation */
    struct interval intervals[];
};

enum timeline_cut {
    TIMELINE_READABLE, /* a screenful of equal intervals */
    TIMELINE_FINE,     /* about a second each, or from point to point in slices */
};

#define EVERY_PROGRAM UINT32_MAX

/* Of the ranks of one row of figures->programs, or of all and their ports.
 * Release it with free. */
struct timeline *timeline_create(const struct figures *figures, uint32_t program,
                                 enum timeline_cut cut, struct error *err);

/* The readable intervals with nothing in them yet. Any timeline can be cleared, and given some
 * ranks or ports at a time. */
struct timeline *timeline_create_blank(const struct figures *figures, struct error *err);
void timeline_clear(struct timeline *timeline);
void timeline_add_rank(struct timeline *timeline, const struct rank_figures *rank);
void timeline_add_ports(struct timeline *timeline, const struct figures *figures,
                        const struct node_figures *node);

/* Raises the intervals' most_compute_s to the sum over their slices, and sets their slice_s. */
int slices_sharpen(struct timeline *timeline, const struct figures *figures, uint32_t program,
                   struct error *err);

/* The load balance over time of the group whose timeline it is. */
double timeline_balance(const struct timeline *timeline, const struct group_figures *group);

/* The same balance for one row of figures->programs. `fine` is the timeline of all ranks. */
int timeline_program_balance(const struct timeline *fine, const struct figures *figures,
                             uint32_t program, double *balance, struct error *err);

/* The mean length of the intervals on which that rests, weighted by time. */
double timeline_resolution_s(const struct timeline *timeline, const struct group_figures *group);

/* What the node's ports sent between its first and last points in that time; NaN without two. */
double timeline_node_tx_bytes_per_s(const struct node_figures *node, double from_s, double until_s);

struct interval_figures {
    double mpi_pct;
    double load_balance;
    double sent_bytes_per_s;
    double wire_tx_bytes_per_s;
};

struct interval_figures interval_figures(const struct interval *interval,
                                         const struct group_figures *group);
