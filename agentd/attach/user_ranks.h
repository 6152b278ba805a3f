/* user_ranks.h - one user's ranks on the node, grouped into parts, and the timer that drives them.
 */
#pragma once

#include "agentd/attach/user_names.h"
#include "agentd/part/part.h"

enum { USER_SERVICES_PAST_RANKS = 4096 };

/* Inode numbers wrap, so one alone does not name a segment. */
struct segment_key {
    uid_t uid;
    ino_t inode;
    uint64_t instance;
};

/* What all users share. */
struct user_services {
    struct event_base *base;
    struct part_services services;
    struct node_timebase timebase;
    int staging_fd; /* for control_block_write */
    const struct stop_witness *witness;
    struct user_names names;
    struct caps_policy policy;
    struct quota_limits limits;
    size_t user_rank_limit;
    uint32_t ranks_seen;
    void (*on_advanced)(void *context);
    void *context;

    /* The ranks of past parts, whose offer from MPI_Finalize may still be on its way. */
    struct segment_key past[USER_SERVICES_PAST_RANKS];
    size_t past_count;
};

struct rank_census {
    size_t parts;
    size_t live_parts;
    uint32_t live_ranks;
    uint32_t ranks_seen; /* since the start, and only in the census of the node */
    bool has_unwritten_changes;
};

struct user_ranks;

struct user_ranks *user_ranks_create(struct user_services *shared, uid_t uid, struct error *err);
void user_ranks_destroy(struct user_ranks *user);
uid_t user_ranks_uid(const struct user_ranks *user);

/* Takes both descriptors, and their name in the fd store if it keeps the rank. */
int user_ranks_offer(struct user_ranks *user, struct rank_fds *fds, struct error *err);

/* As node_ranks_offer_samplers. */
void user_ranks_take_samplers(struct user_ranks *user, uint64_t inode, const int *fds,
                              size_t count);

int user_ranks_admit_empty_connection(struct user_ranks *user, struct error *err);

/* Looks for deaths that the event loop has not reported yet, then advances every part. */
void user_ranks_settle(struct user_ranks *user, enum part_urgency urgency);

/* Nothing happens unless the part is this user's. */
void user_ranks_trace_window(struct user_ranks *user, uint64_t part, uint64_t from_ns,
                             uint64_t until_ns);

/* As of the last time that the user's parts were advanced or a rank was attached. */
struct rank_census user_ranks_census(const struct user_ranks *user);

void user_ranks_note_sharing(struct user_ranks *user);

/* The user has no part, and nothing is charged to their quota, so they can be forgotten. */
bool user_ranks_is_idle(struct user_ranks *user);
