/* user_quota.h - what one user has cost the agent, as measured, against what a user may.
 * Use drains away at a steady rate, so a user may spend a burst and then that rate. */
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
struct quota {
    struct allowance {
        uint64_t per_hour;
        uint64_t waits_above; /* sampling is put off, which loses no count */
        uint64_t refused_above;
    } allowances[RESOURCES];
    uint64_t table_bytes;
};

/* Each user's at a site's agent. */
struct quota quota_of_site(void);

struct account {
    const struct quota *quota;
    double used[RESOURCES];
    uint64_t drained_ns;
    uint64_t table_bytes; /* that the user's ranks hold now */
    uint64_t metered_ns;
    uint64_t metered_cpu_ns;
};

void account_drain(struct account *account, uint64_t now_ns);
void account_charge(struct account *account, enum resource resource, uint64_t amount);

/* The CPU time of this thread between the two is the user's. */
void account_begin_turn(struct account *account);
void account_end_turn(struct account *account);

/* Inside a turn, and cheap enough for an inner loop. The work in hand is put off if the first is
 * true, and abandoned if the second is. */
bool account_is_behind(struct account *account);
bool account_is_overdrawn(struct account *account);
struct error account_overdraft(const struct account *account);

/* The memory that the user may yet take for what a run can do without. */
uint64_t account_spare_bytes(const struct account *account);

/* How long the user's sampling must wait; 0 if it may go on. */
uint64_t account_wait_ns(const struct account *account);

/* Charges a new run, or refuses it. */
int account_admit_run(struct account *account, struct error *err);

/* Charges a connection that brought no message, or fails if there have been too many. */
int account_admit_empty_connection(struct account *account, struct error *err);

/* It is no different from a new one. */
bool account_is_clear(const struct account *account);
