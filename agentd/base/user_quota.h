/* user_quota.h - what one user has cost the agent, as measured, against what a user may.
 * It is a leaky bucket: use drains at a steady rate, so a user may spend a burst and then that
 * rate. */
#pragma once

#include "common/error.h"

#include <stdbool.h>
#include <stdint.h>

enum resource {
    RESOURCE_CPU_NS,
    RESOURCE_RUNS,
    RESOURCE_STORED_BYTES, /* of records that no later one replaces */
    RESOURCE_EMPTY_CONNECTIONS,
    RESOURCES,
};

/* A bound of 0 is none. */
struct quota_limits {
    struct quota_rate {
        uint64_t per_hour;
        uint64_t waits_above; /* the soft limit: reading is put off, which loses no count */
        uint64_t refused_above;
    } rates[RESOURCES];
    uint64_t table_bytes;
};

/* Each user's limits at a site agent. */
struct quota_limits user_quota_site_limits(void);

struct user_quota {
    const struct quota_limits *limits;
    double used[RESOURCES];
    uint64_t drained_ns;
    uint64_t table_bytes; /* that the user's ranks hold now */
    uint64_t metered_ns;
    uint64_t metered_cpu_ns;
};

void user_quota_drain(struct user_quota *quota, uint64_t now_ns);
void user_quota_charge(struct user_quota *quota, enum resource resource, uint64_t amount);

/* This thread's CPU time between these two calls is charged to the user. */
void user_quota_start_timing(struct user_quota *quota);
void user_quota_stop_timing(struct user_quota *quota);

/* For use while work is timed, and cheap enough for an inner loop. The work in hand is put off if
 * the first is true, and abandoned if the second is. */
bool user_quota_must_wait(struct user_quota *quota);
bool user_quota_is_exceeded(struct user_quota *quota);
struct error user_quota_cause(const struct user_quota *quota);

/* The memory that the user may still take for optional data. */
uint64_t user_quota_spare_bytes(const struct user_quota *quota);

/* How long the reading of the user's ranks must wait; 0 if it may go on. */
uint64_t user_quota_wait_ns(const struct user_quota *quota);

/* Charges a new run, or refuses it. */
int user_quota_admit_run(struct user_quota *quota, struct error *err);

/* Charges a connection that brought no message, or fails if there have been too many. */
int user_quota_admit_empty_connection(struct user_quota *quota, struct error *err);

/* Whether nothing is charged to the quota, as in a new one. */
bool user_quota_is_unused(const struct user_quota *quota);
