/* figures.h - what a run's records come to; docs/using/metrics.md defines each figure.
 * An unknown figure is NaN. Counts stop at INT64_MAX, the most that JSON readers and SQLite hold.
 */
#pragma once

#include "aggregatord/analysis/model/arena.h"
#include "aggregatord/analysis/model/counters.h"
#include "aggregatord/analysis/model/run.h"
#include "aggregatord/analysis/model/spread.h"
#include "aggregatord/analysis/model/time_split.h"
#include "common/ranklist.h"

/* Sent bytes by where they went. */
struct routes {
    uint64_t on_node_bytes;
    uint64_t off_node_bytes;
    uint64_t
        unrouted_bytes; /* the rest: collectives, unlisted peers, bytes newer than the tables */
};

/* All NaN where nothing was measured. A group has the means over its measured ranks. */
struct openmp_figures {
    double serial_s;    /* compute outside parallel regions */
    double parallel_s;  /* inside them, MPI calls included */
    double imbalance_s; /* the mean thread's idle part of that; it alone may be unknown */
    double threads;     /* of the largest team */
};

/* Of a rank's table of functions, which may be older than its totals. */
struct thread_sums {
    double calls;
    double polls;
    double mpi_s;
};

/* Of a rank's compute time, the parts in which its main thread was blocked, and not on files or a
 * GPU. Each is 0 if unknown. */
struct blocked_figures {
    double helped_s;         /* while other threads worked */
    double asleep_s;         /* while none did */
    double idle_s;           /* of that: it held up no rank, or waited for a thread in MPI */
    double idle_anywhere_s;  /* in the figures of a region: as much of it may be idle */
    double unseen_work_s;    /* of other threads, while it was not blocked */
    uint64_t progress_calls; /* of its other threads' calls, those that may be polls */
    bool has_one_helper;     /* its other threads are known to use a core at most */
};

/* How a compute time is unlike the rest of its program's. */
enum outlier_side { OUTLIER_NONE, OUTLIER_LIGHT, OUTLIER_SLOW };

struct rank_figures {
    uint32_t rank;
    uint32_t node;    /* a row of figures.nodes */
    uint32_t program; /* a row of figures.programs */
    enum run_state state;
    double startup_s;
    double since_init_s;
    double skipped_s;   /* before its window opened */
    uint32_t cap;       /* a Wire__Cap */
    double collected_s; /* its whole window, also in the figures of a region */
    double paused_s;
    double suspended_s; /* of the whole run, also in the figures of a region */
    bool is_stopped;    /* now, or at its end */
    bool is_paused;     /* now, or at its end */
    uint64_t entries;   /* into the region, if the figures are of one */
    double wall_s;
    double mpi_s;
    double compute_s;
    double mpi_pct;
    struct time_split split; /* of mpi_s */
    double caused_wait_s;    /* that other ranks spent waiting for this one, summed over them */
    uint32_t sampled_calls;  /* its notes in MPI */
    struct openmp_figures openmp;
    struct thread_sums all_threads;
    struct blocked_figures blocked;
    double cpu_s;
    struct rank_counters counters;
    double overhead_pct;
    uint64_t missed_requests;
    uint64_t calls;
    uint64_t other_thread_calls;
    uint64_t sent_bytes;
    uint64_t received_bytes;
    bool lacks_functions; /* its record had no room for them, so the next three are unknown */
    uint64_t collective_calls;
    double collective_s;
    double mpi_io_bytes; /* of its MPI_File calls */
    enum outlier_side outlier;
    struct routes routes;
    uint64_t peak_rss_bytes; /* 0 if unknown */
    uint32_t in_call;        /* a function's id; 0 for none */
    double in_call_s;
    double as_of_s; /* the run's age when the rank ended or last reported */
    const struct part_rank *member;
};

/* Of some ranks: the run's, a node's or a program's. */
struct group_figures {
    uint32_t ranks;
    uint32_t capped_ranks;
    double collected_s;
    double paused_s;         /* the mean */
    double suspended_s;      /* likewise */
    bool paused_differently; /* so that the ranks' windows cannot be compared */
    uint64_t entries;
    double newest_s; /* the latest as_of_s */
    double wall_s;   /* NaN if no rank's window has opened */
    double mpi_s;
    double compute_s;
    double idle_s; /* the mean */
    uint64_t progress_calls;
    bool may_idle;         /* in a region, by enough to change its balance */
    bool works_elsewhere;  /* its main threads only communicate, while others work */
    bool shows_delegation; /* its main threads sleep while they wait for others that call MPI */
    double mpi_pct;
    struct time_split split; /* of mpi_s, so means too */
    double overhead_pct;
    struct openmp_figures openmp;
    double load_balance;
    double communication_efficiency;
    double parallel_efficiency;
    const struct rank_figures *slowest; /* NULL where the load balance is unknown */
    struct spread compute_spread;
    struct spread mpi_spread;
    double slowest_compute_s; /* scaled to the longest window, as the balance is */
    uint64_t calls;
    uint64_t other_thread_calls;
    uint64_t sent_bytes;
    uint64_t received_bytes;
    bool lacks_functions; /* of some rank, so the next is unknown */
    uint64_t collective_calls;
    struct routes routes;
    double sent_bytes_per_s;
};

/* Whether a pause or a suspension has left time out between the ends of the window. */
static inline bool rank_has_gaps(const struct rank_figures *rank)
{
    return rank->paused_s > 0 || rank->suspended_s > 0;
}

static inline bool group_has_gaps(const struct group_figures *group)
{
    return group->paused_s > 0 || group->suspended_s > 0;
}

/* Of one port, or of all ports of a kind. */
struct traffic_figures {
    double tx_bytes;
    double rx_bytes;
    double tx_bytes_per_s;
    double peak_tx_bytes_per_s;
    double utilization;
    double link_bytes_per_s;
    double errors;
    double xmit_wait;
};

struct port_figures {
    const char *name;
    uint32_t kind; /* a Wire__PortKind that we know */
    double covered_s;
    struct traffic_figures traffic;
};

struct node_figures {
    const char *name;
    struct group_figures group;
    struct port_figures *ports;
    size_t port_count;
    uint64_t inbound_bytes; /* point-to-point, from the ranks of other nodes */
    bool shared;            /* with another run */
    enum outlier_side outlier;
    const struct run_node *run_node;
};

/* Nodes on which most of a program's ranks compute longer. The rest is unset if there is none. */
struct slow_nodes {
    uint32_t count;
    uint32_t node;    /* the slowest: a row of figures.nodes */
    double compute_s; /* of its median rank */
    uint32_t others;  /* the program's other nodes, and the median of theirs */
    double others_compute_s;
};

struct program_figures {
    const char *name; /* no two of a run are equal */
    const char *executable;
    struct group_figures group;
    struct slow_nodes slow_nodes;
};

enum { OUTLIERS_LISTED = 10 };

struct outlier {
    const struct rank_figures *rank; /* for a node, its median one */
    double compute_s;
    double median_s; /* in its program */
    enum outlier_side side;
};

struct outliers {
    struct outlier rows[OUTLIERS_LISTED]; /* the slow ones first, and the furthest of each side */
    size_t count;                         /* listed or not */
};

static inline size_t outliers_listed(const struct outliers *outliers)
{
    return outliers->count < OUTLIERS_LISTED ? outliers->count : OUTLIERS_LISTED;
}

struct region_figures {
    uint32_t number;
    struct group_figures group; /* of the ranks that entered it, without its slowest's address */
    double slowest_rank;
};

struct function_figures {
    uint32_t id;
    char name[48]; /* "MPI_Send", or "unknown-900" for an id that this version does not know */
    uint64_t calls;
    double time_s;
    double mpi_time_pct;
    struct spread spread;    /* of time_s, over the ranks that called it */
    struct time_split split; /* of time_s */
    uint64_t sent_bytes;
    uint64_t received_bytes;
};

/* One that the selected ranks waited for. It need not be among them. */
struct late_rank {
    uint32_t rank;
    const char *node;
    const char *program;
    double caused_wait_s;
    double wait_pct; /* of all their waiting */
    double last_pct; /* of their calls that waited */
};

enum { WAITS_LATE_RANKS = 20 };

struct waits {
    const char *reason;               /* why the splits are not kept, or NULL */
    const struct replayed *replayed;  /* if the figures are from it, and not from the sample */
    const struct instant_note *notes; /* by rank, of all that have reported; never NULL */
    size_t note_count;
    uint64_t sampled_calls; /* the selected ranks' notes in MPI */
    double wait_error_s;    /* of the mean rank's: twice its standard error */
    double clock_error_s;
    struct late_rank late_ranks[WAITS_LATE_RANKS]; /* those that cost most, first */
    size_t late_rank_count;
    size_t late_ranks_in_all;
};

/* What bounded the collection. A setting that was not made is NaN. */
struct cap_figures {
    uint32_t reached; /* the Wire__Cap that closed a window first */
    double max_time_s;
    double max_bytes;
    double start_after_s;
    double window_start_s; /* after MPI_Init; NaN if no window has opened */
};

struct figures {
    /* Of the whole run, whatever the filter. */
    enum run_state state;
    uint32_t world_size;
    uint32_t ranks_expected; /* those that --ranks chose */
    const char *rank_list;   /* empty without --ranks */
    uint32_t ranks_seen;
    const char *user;
    const char *job;
    const char *label; /* these two may be empty */
    const char *library;
    const struct run_trace *trace;

    /* Of the ranks that the filter keeps. */
    uint32_t region; /* all else is then of this region alone; 0 for the whole run */
    bool filtered_by_rank;
    struct group_figures group;
    struct cap_figures caps;
    struct waits waits;
    double elapsed_s;
    double startup_s;
    double rank_seconds;          /* the sum of the windows */
    double balance_between_nodes; /* these two multiply to the load balance */
    double balance_within_nodes;
    struct outliers outlier_ranks;
    struct outliers outlier_nodes;
    char *program_names; /* joined by '+' */

    struct rank_figures *ranks; /* group.ranks of them, in rank order */
    struct node_figures *nodes; /* in the order of their lowest ranks, as are the programs */
    size_t node_count;
    struct program_figures *programs;
    size_t program_count;
    struct function_figures *functions; /* longest first */
    size_t function_count;
    struct region_figures *regions; /* in ascending order */
    size_t region_count;

    struct hang *hang; /* NULL if the run shows none, and with a filter */

    struct arena arena; /* holds all that the figures point to, but for the run's texts */
    struct membership *membership;
    struct rank_figures **kept; /* for each of membership->members: its row of `ranks`, or NULL */
};

/* A NULL field keeps every rank. A node's name may be in any letter case. */
struct rank_filter {
    const struct ranklist *ranks;
    const char *node;
    const char *program;
    uint32_t region;             /* keeps the ranks that entered it; 0 for none */
    const struct figures *whole; /* without the filter; it has the causes, and the idle ranks */
};

/* Needs no timeline records. `filter` may be NULL; if it keeps nothing, group.ranks is 0.
 * The texts belong to the run, which must outlive the figures and get no more records.
 * Fails for a run that has had no detail. */
struct figures *figures_create(const struct run *run, const struct rank_filter *filter,
                               struct error *err);
void figures_destroy(struct figures *figures);
