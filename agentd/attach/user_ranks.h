/* user_ranks.h - one user's ranks on the node, grouped into parts, and the timer that drives them.
 */
#pragma once

#include "agentd/attach/user_names.h"
#include "agentd/part/part.h"

enum { TENANCY_REMEMBERED_RANKS = 4096 };

/* Inode numbers wrap, so one alone does not name a segment. */
struct segment_key {
    uid_t uid;
    ino_t inode;
    uint64_t instance;
};

/* What all tenants share. */
struct tenancy {
    struct event_base *base;
    struct part_services services;
    struct timebase timebase;
    struct pen pen;
    struct users users;
    struct caps_policy policy;
    struct quota quota;
    size_t user_rank_limit;
    uint32_t ranks_seen;
    void (*on_advanced)(void *context);
    void *context;

    /* The ranks of past parts, whose offer from MPI_Finalize may still be on its way. */
    struct segment_key past[TENANCY_REMEMBERED_RANKS];
    size_t past_count;
};

struct tenant_census {
    size_t parts;
    size_t live_parts;
    uint32_t live_ranks;
    bool has_unwritten_changes;
};

struct tenant;

struct tenant *tenant_create(struct tenancy *tenancy, uid_t uid, struct error *err);
void tenant_destroy(struct tenant *tenant);
uid_t tenant_uid(const struct tenant *tenant);

/* Takes both descriptors, and the ticket if it keeps the rank. */
int tenant_consider(struct tenant *tenant, struct deposit *deposit, struct error *err);

/* As node_ranks_offer_samplers. */
void tenant_take_samplers(struct tenant *tenant, uint64_t inode, const int *fds, size_t count);

int tenant_admit_empty_connection(struct tenant *tenant, struct error *err);

/* Looks for deaths that the event loop has not reported yet, then advances every part. */
void tenant_settle(struct tenant *tenant, enum part_urgency urgency);

/* As of its last turn. */
struct tenant_census tenant_census(const struct tenant *tenant);

void tenant_note_sharing(struct tenant *tenant);

/* It has no part and owes nothing. */
bool tenant_has_left(struct tenant *tenant);
