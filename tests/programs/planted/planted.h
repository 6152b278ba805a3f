/* planted.h - a pattern of communication, crossed with a cause of lost time. */
#pragma once

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>

enum { MOST_RANKS = 8, MOST_TAGS = 64 };

/* Each field is an argument, NAME=VALUE. tests/bench/scoring/plans.py draws them from a seed. */
struct plan {
    const char *pattern, *variant;
    int seed;  /* of the orders in which messages are posted and completed */
    int steps; /* 0: as many as fit in duration_ms */
    int duration_ms;
    int bytes;          /* of one message */
    int tags;           /* messages for each peer and step */
    int all_peers;      /* else the two neighbours in a ring */
    int overlap;        /* work between posting and completing */
    int communicators;  /* made and freed in each step */
    int pause_us;       /* between failed polls; -1 yields */
    int work_us;        /* CPU time of a step */
    int culprits;       /* a bit for each rank */
    const char *burden; /* of a culprit: work, sleep, write, mpi_write or intruder */
    int burden_us;      /* in each step */
    int period;         /* steps after which the next rank is the culprit; 0: never */
    int cpus;           /* that the ranks are bound to in turn; 0: unbound */
    int nap_us;         /* of a rank that is idle in MPI */
    int stop_after_ms, stop_ms;
};

/* What a rank measured of its own steps. */
struct account {
    double work_s;    /* CPU time of work_us */
    double burden_s;  /* CPU time of more work, or else time on the clock */
    double blocked_s; /* of that, neither running nor ready to */
    double turn_s;    /* both, in the steps in which it was a culprit */
};

extern struct plan plan;
extern struct account account;
extern int rank, size, step;
extern char *outgoing, *incoming;

_Noreturn void fail(const char *what);
double now_s(void);
double queued_s(void);
void sleep_us(long microseconds);
bool is_variant(const char *name);

void causes_before_init(void);
void causes_start(void);
void causes_finish(void);
void work(void);

void messages_start(void);
void messages_finish(void);
void halo_step(void);
void persistent_step(void);
void wildcard_step(void);
void poll_step(void);
void farm_step(void);
void pipeline_step(void);

void collectives_start(void);
void collectives_finish(void);
void blocking_step(void);
void nonblocking_step(void);
void churn_step(void);

void one_sided_start(void);
void one_sided_finish(void);
void one_sided_step(void);
